//! When the normalisers are fitted again. One policy serves every back end.

use std::time::Duration;

/// A smaller library is fitted again at every change: that is quick, and each picture still moves its statistics.
pub const SMALL_LIBRARY: usize = 64;
/// While pictures keep coming, a refit waits until the library has doubled, and for a gap after the last refit.
pub const QUIET: Duration = Duration::from_millis(100);
const BUSY_GAP: Duration = Duration::from_secs(1);

/// How far a library that is not small has moved from its normalisers.
#[derive(Clone, Copy, Default)]
pub struct Drift {
    /// The images that they were fitted on, and the changes of picture since.
    pub fitted: usize,
    pub unseen: usize,
    /// They were learnt in this process alone.
    pub is_unstored: bool,
    pub is_requested: bool,
    /// A caller's descriptor has filled since.
    pub is_outgrown: bool,
}

impl Drift {
    pub fn is_due(self) -> bool {
        let is_large = 4 * self.unseen >= self.fitted || self.fitted < SMALL_LIBRARY || self.is_outgrown;
        self.is_unstored || (self.unseen > 0 && (is_large || self.is_requested))
    }

    pub fn should_start(self, since_change: Duration, since_refit: Duration) -> bool {
        let has_doubled = self.unseen >= self.fitted && since_refit > BUSY_GAP;
        self.is_due() && (since_change > QUIET || self.is_requested || has_doubled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: Duration = Duration::from_secs(60);

    #[test]
    fn a_quarter_of_the_library_or_a_request_makes_a_refit_due() {
        let drift = |unseen, is_requested| Drift { fitted: 1_000_000, unseen, is_requested, ..Drift::default() };
        assert!(!drift(249_999, false).is_due());
        assert!(drift(250_000, false).is_due());
        assert!(drift(1, true).is_due());
        assert!(!drift(0, true).is_due());
    }

    #[test]
    fn during_an_import_it_waits_until_the_library_has_doubled() {
        let drift = |unseen| Drift { fitted: 1000, unseen, ..Drift::default() };
        assert!(drift(500).should_start(LONG, Duration::ZERO));
        assert!(!drift(999).should_start(Duration::ZERO, LONG));
        assert!(!drift(1000).should_start(Duration::ZERO, Duration::ZERO));
        assert!(drift(1000).should_start(Duration::ZERO, LONG));
    }
}
