//! Where lines end.

use std::ops::Range;

use memchr::memmem;

/// A line within a window.
#[derive(Clone, Debug)]
pub(super) struct Line {
    /// Without its terminator.
    pub text: Range<usize>,
    /// Where the line after it starts.
    pub next: usize,
}

/// The lines that are complete in `window`. Unless a table has its own `terminator`, they end at
/// LF, CRLF or a lone CR. `ended` says that nothing follows the window.
pub(super) fn find(window: &[u8], terminator: Option<&[u8]>, ended: bool) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut start = 0;
    match terminator {
        Some(terminator) => {
            for end in memmem::find_iter(window, terminator) {
                lines.push(Line { text: start..end, next: end + terminator.len() });
                start = end + terminator.len();
            }
        }
        None => {
            while let Some(length) = memchr::memchr2(b'\n', b'\r', &window[start..]) {
                let end = start + length;
                let next = match window[end..] {
                    [b'\r'] if !ended => break,
                    [b'\r', b'\n', ..] => end + 2,
                    _ => end + 1,
                };
                lines.push(Line { text: start..end, next });
                start = next;
            }
        }
    }
    if ended && start < window.len() {
        lines.push(Line { text: start..window.len(), next: window.len() });
    }
    lines
}
