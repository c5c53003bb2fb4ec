// Allocates only through the standard library. Each function does so on the line that is marked.
// The pairs prevent tail calls, which leave no frame.
use std::collections::{BTreeMap, HashMap};

#[inline(never)]
fn use_format(number: usize) -> String {
    format!("{:>2000}", number) // HERE
}

#[inline(never)]
fn use_clone(texts: &Vec<String>) -> (Vec<String>, usize) {
    (texts.clone(), texts.len()) // HERE
}

#[inline(never)]
fn use_to_uppercase(text: &str) -> (String, usize) {
    (text.to_uppercase(), text.len()) // HERE
}

#[inline(never)]
fn use_to_string(number: f64) -> String {
    number.to_string() // HERE
}

#[inline(never)]
fn use_collect(count: usize) -> (HashMap<usize, usize>, BTreeMap<usize, usize>) {
    ((0..count).zip(1..).collect(), (0..count).zip(1..).collect()) // HERE
}

fn main() {
    let count = std::env::args().count() * 100;
    let texts = use_clone(&vec![use_format(count)]).0;
    let text = use_to_uppercase(&texts[0]).0 + &use_to_string(count as f64);
    let (hashed, sorted) = use_collect(count);
    println!("{} {} {}", text.len(), hashed.len(), sorted.len());
}
