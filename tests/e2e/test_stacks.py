"""Call stacks, and the names in them."""
import re

import pytest

from harness.report import frames

MIB = 1 << 20


def test_every_frame_without_frame_pointers(tracer):
    report = tracer.collect("stacks", "a").report()
    stack = frames(report.row("b"))
    assert stack[:3] == ["b", "a", "main"]
    assert stack[-1] == "_start"
    (mapping,) = (row for row in report.rows("TOP ALLOCATORS", "mapping") if row["BYTES"] > MIB)
    assert frames(mapping)[-len(stack):] == stack
    assert any(frame.startswith("operator new") for frame in frames(mapping))
    assert float(report.details["Whole Stacks (%)"]) == 100


@pytest.mark.parametrize("scenario", ["interrupted", "alternate_stack"])
def test_stack_goes_on_through_a_signal_handler(tracer, scenario):
    stack = frames(tracer.collect("stacks", scenario).report().row("on_signal"))
    assert stack[stack.index(scenario) + 1] == "main"
    assert stack[-1] == "_start"


@pytest.mark.engine("ptrace")
@pytest.mark.parametrize("threshold", [0, None])
def test_repeated_stacks_are_never_mixed_up(tracer, threshold):
    report = tracer.collect("repeated", threshold=threshold).report()
    rows = [row for row in report.rows("TOP ALLOCATORS")
            if row["FUNCTION"] in ("zero", "one") and row["BYTES"] > 2000 * row["COUNT"]]
    assert (len(rows), sum(row["COUNT"] for row in rows)) == (256, 400000)
    for row in rows:
        path = int("".join("01"[name == "one"] for name in frames(row)[:8]), 2)
        assert row["BYTES"] == row["COUNT"] * (2048 + path), row
    assert report.ledger()["TOTAL LIVE BYTES"] < 8192
    report.assert_complete()


def test_stack_of_a_thread_reaches_its_first_frame(tracer):
    report = tracer.collect("threads", "own_sizes").report()
    assert frames(report.row("worker_3"))[:2] == ["worker_3", "run_worker"]
    assert float(report.details["Whole Stacks (%)"]) == 100


def test_inlined_frames_and_source_line(tracer):
    recording = tracer.collect("stacks", "inlining")
    row = recording.report().row("inner_inline")
    assert frames(row)[:4] == ["inner_inline", "outer_inline", "inlining", "main"]
    assert row["SOURCE"].endswith(f"stacks.cpp:{recording.truth().facts['line']}")
    assert row["MODULE"].endswith("stacks")


def test_names_are_demangled_and_std_is_a_wrapper(tracer):
    row = tracer.collect("stacks", "templates").report().row("shop::Shelf<int>::stock")
    assert row["BYTES"] == 4000
    assert "std::vector<int" in row["CALL STACK"]
    assert "_Z" not in row["CALL STACK"]


def test_wrappers_are_passed_over_but_stay_in_the_stack(tracer):
    recording = tracer.collect("stacks", "wrapped")
    stack = ["xmalloc", "house_wrapper", "wrapped"]
    assert frames(recording.report().row("house_wrapper"))[:3] == stack
    assert frames(recording.report("--skip-frames", "^house_").row("wrapped"))[:3] == stack


def test_deep_stack_is_whole(tracer):
    stack = frames(tracer.collect("stacks", "deep").report().row("descend"))
    assert stack[:102] == ["descend"] * 100 + ["deep", "main"]


def test_stack_past_the_limit_is_cut_and_not_called_whole(tracer):
    report = tracer.collect("stacks", "too_deep").report()
    assert frames(report.row("descend")) == ["descend"] * 128 + ["[depth limit]"]
    assert float(report.details["Whole Stacks (%)"]) < 100


def test_call_stack_option_limits_the_depth(tracer):
    report = tracer.collect("stacks", "deep", options=["--call-stack", "c:5"]).report()
    assert frames(report.row("descend")) == ["descend"] * 5 + ["[depth limit]"]


def test_figures_stay_exact_without_stacks(tracer):
    recording = tracer.collect("heap", "family", options=["--call-stack", "none"])
    report = recording.report()
    assert report.ledger()["ALLOCATION COUNT"] == len(recording.truth().blocks)
    assert [row["CALL STACK"] for row in report.rows("TOP ALLOCATORS")] == ["[no stack]"]


@pytest.mark.long_if(tracer="uprobe")
def test_50000_stacks_are_told_apart(tracer):
    report = tracer.collect("stacks", "many_stacks").report()
    report.assert_complete()
    found = [(int("".join(re.findall(r"turn<([01])>", row["CALL STACK"])), 2),
              row["COUNT"], row["BYTES"])
             for row in report.rows("TOP ALLOCATORS") if "many_stacks" in row["CALL STACK"]]
    assert len(found) == 50000
    assert set(found) == {(path, 1, 1024 + path) for path in range(50000)}


def test_symbol_of_64_kib(tracer):
    report = tracer.collect("stacks", "long_symbol").report()
    row = report.row("sixteen_letters_" * 4096)
    assert (row["BYTES"], frames(row)[1]) == (6000, "long_symbol")
    assert len(report.screen) < 10000


def split_debug_file(tracer, debug_file, program="heap"):
    tracer.run("install", "-D", tracer.programs / program, debug_file)
    tracer.run("objcopy", "--only-keep-debug", debug_file)
    tracer.run("strip", "-o", "app", tracer.programs / "heap")


def early_row(report):
    (row,) = (row for row in report.rows("TOP ALLOCATORS") if row["BYTES"] == MIB)
    return row


def test_frame_without_a_name_is_an_offset_and_the_summary_says_what_to_do(tracer):
    tracer.run("strip", "-o", "app", tracer.programs / "heap")
    report = tracer.collect("./app", "early").report()
    offset = re.fullmatch(r"app\+(0x[0-9a-f]+)", early_row(report)["FUNCTION"])
    assert offset
    assert "early" in tracer.run("addr2line", "-fie", tracer.programs / "heap", offset[1]).stdout
    assert "--symbol-path" in report.screen


def test_debug_file_is_found_by_its_link(tracer):
    split_debug_file(tracer, "app.debug")
    tracer.run("objcopy", "--add-gnu-debuglink=app.debug", "app")
    assert "heap.c:" in tracer.collect("./app", "early").report().row("early")["SOURCE"]


@pytest.mark.parametrize("layout", ["app.debug", ".build-id/{0:.2}/{1}.debug"],
                         ids=["by_name", "by_build_id"])
def test_symbol_path_names_frames_after_the_run(tracer, layout):
    notes = tracer.run("readelf", "-n", tracer.programs / "heap").stdout
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    split_debug_file(tracer, "symbols/" + layout.format(build_id, build_id[2:]))
    recording = tracer.collect("./app", "early")
    (tracer.folder / "app").unlink()
    assert "heap.c:" in recording.report("--symbol-path", "symbols").row("early")["SOURCE"]


def test_debug_file_of_another_build_is_not_used(tracer):
    split_debug_file(tracer, "symbols/app.debug", "heap-impostor")
    report = tracer.collect("./app", "early").report("--symbol-path", "symbols")
    assert early_row(report)["FUNCTION"].startswith("app+0x")


def test_binary_replaced_before_attach_keeps_its_names(tracer):
    target = tracer.start(tracer.copy_program("heap", "app"), "ready", "early").expect("ready")
    tracer.copy_program("heap-impostor", "app")
    recording = tracer.attach(target)
    target.finish()
    report = recording.finish().report()
    assert "impostor" not in report.path.read_text()
    assert early_row(report)["FUNCTION"] == "early" or "build ID" in report.notes


def test_binary_replaced_or_removed_before_report_keeps_its_names(tracer):
    recording = tracer.collect(tracer.copy_program("heap", "app"), "early")
    app = tracer.copy_program("heap-impostor", "app")
    recording.truth().assert_exact(recording.report())
    app.unlink()
    recording.truth().assert_exact(recording.report())
