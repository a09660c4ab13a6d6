//! The inlined calls of inlines.c, in Rust.
#[inline(never)]
#[no_mangle]
pub fn landmark(count: usize) -> usize {
    std::env::args().count() + count
}

#[inline(always)]
fn inner(count: usize) -> usize {
    landmark(count) + 1 /* in inner */
}

#[inline(always)]
fn middle(count: usize) -> usize {
    inner(count * 3) ^ 5 /* in middle */
}

#[inline(never)]
fn outer(count: usize) -> usize {
    middle(count + 2) * 7 /* in outer */
}

fn main() {
    println!("{}", outer(std::env::args().count()));
}
