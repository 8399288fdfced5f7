//! The cookie that C++ puts before the elements of a `new T[n]`, if `T` has a destructor.
//!
//! The cookie is as large as a word, or as `T`'s alignment if that is more, and its last word is
//! `n`. The program keeps a pointer to the elements alone. For three elements of 24 bytes, aligned
//! to 8:
//!
//! ```text
//! offset  0         4     8          32         56         80
//!         | padding |  3  | element  | element  | element  |
//!                         ^ the program's pointer
//! ```
//!
//! With no elements, the pointer is the address just past the block.

/// Whether a block of `size` bytes has room for a cookie of `cookie_bytes`.
#[inline]
pub fn is_possible(cookie_bytes: u64, size: u64, word_bytes: u64) -> bool {
    cookie_bytes.is_power_of_two() && (word_bytes..=size).contains(&cookie_bytes)
}

/// Whether `count` elements of one size fill what such a cookie leaves of the block.
pub fn fits(count: u64, cookie_bytes: u64, size: u64, word_bytes: u64) -> bool {
    let elements_bytes = size - cookie_bytes;
    if count == 0 || elements_bytes == 0 {
        return count == elements_bytes;
    }
    // Only an alignment makes a cookie larger than a word, and an element's size is a multiple of
    // it.
    let alignment = if cookie_bytes > word_bytes {
        cookie_bytes
    } else {
        1
    };
    elements_bytes.is_multiple_of(count) && (elements_bytes / count).is_multiple_of(alignment)
}
