// Figures and names as people read them. Sizes are rounded as on the terminal.

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

export function sizeText(bytes) {
  let value = Math.abs(bytes);
  let unit = 0;
  for (; value >= 1023.95 && unit < SIZE_UNITS.length - 1; unit++) value /= 1024;
  return `${bytes < 0 ? "−" : ""}${value.toFixed(unit ? 1 : 0)} ${SIZE_UNITS[unit]}`;
}

export function estimateText(bytes, isEstimated) {
  return `${isEstimated ? "~" : ""}${sizeText(bytes)}`;
}

export function changeText(bytes) {
  return `${bytes > 0 ? "+" : ""}${sizeText(bytes)}`;
}

export function countText(count) {
  return count.toLocaleString("en-US");
}

export function countedText(count, noun) {
  return `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function exactText(bytes) {
  return countedText(bytes, "byte");
}

export function shareText(part, whole) {
  const percent = whole ? 100 * part / whole : 0;
  return `${percent.toFixed(percent < 9.95 ? 1 : 0)}%`;
}

// With enough digits to tell apart times that lie `precision` apart.
export function timeText(nanoseconds, precision = nanoseconds / 100) {
  const [unit, name] = Math.max(nanoseconds, precision * 10) >= 1e9 ? [1e9, "s"] : [1e6, "ms"];
  const digits = nanoseconds ? Math.ceil(Math.log10(unit / Math.max(precision, 1e3)) - 1e-9) : 0;
  return nanoseconds ? `${(nanoseconds / unit).toFixed(Math.max(0, digits))} ${name}` : "0";
}

export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

// A C++ name without its template arguments and parameters.
export function shortName(name) {
  if (/^[<[]|operator/.test(name)) return name;
  let text = name.replaceAll("(anonymous namespace)::", "");
  for (let before = ""; before !== text;) {
    before = text;
    text = text.replace(/<[^<>]*>|\([^()]*\)( const)?/g, "");
  }
  return name.includes("::") || name.endsWith(")") ? text.trim() || name : name;
}

// A long type without its template arguments.
export function shortType(type) {
  return type.length > 48 ? type.replace(/(?<=.)<.*/, "<…>") : type;
}

export function sentenceCase(title) {
  return (title[0] + title.slice(1).toLowerCase()).replace(/\b(rss|pss|pid)\b/gi, (word) => word.toUpperCase());
}
