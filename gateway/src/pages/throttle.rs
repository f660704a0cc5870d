//! Slows down password guessing. The wait falls on whoever failed, never on the account, so a stranger cannot lock
//! its owner out.

use std::collections::HashMap;

use crate::auth::Seconds;

const FREE_FAILURES: u32 = 5;
const LONGEST_WAIT: Seconds = 60;
const FORGOTTEN_AFTER: Seconds = 3600;
/// Past this many failing sources, someone is guessing from many addresses, and no failure is free.
const MANY_SOURCES: usize = 20;
const MAX_SOURCES: usize = 10_000;

/// By source: a network, or a browser in which the user has signed in before.
#[derive(Default)]
pub struct Throttle(HashMap<String, Failures>);

#[derive(Clone, Copy, Default)]
struct Failures {
    count: u32,
    last: Seconds,
}

impl Throttle {
    /// Counts an attempt as failed until it is known not to be, so that many at once gain nothing. The error is how
    /// long to wait.
    pub fn attempt(&mut self, source: &str, now: Seconds) -> Result<(), Seconds> {
        self.0.retain(|_, failures| (0..FORGOTTEN_AFTER).contains(&(now - failures.last)));
        let Failures { count, last } = self.0.get(source).copied().unwrap_or_default();
        let wait = match count.checked_sub(FREE_FAILURES) {
            _ if count > 0 && self.0.len() > MANY_SOURCES => LONGEST_WAIT,
            Some(doublings) => LONGEST_WAIT.min(2i64.saturating_pow(doublings + 1)),
            None => 0,
        };
        if now < last + wait {
            return Err(last + wait - now);
        }
        if self.0.len() >= MAX_SOURCES {
            let oldest = self.0.iter().min_by_key(|(_, failures)| failures.last).map(|(source, _)| source.clone());
            oldest.map(|source| self.0.remove(&source));
        }
        self.0.insert(source.to_owned(), Failures { count: count + 1, last: now });
        Ok(())
    }

    /// Earlier failures stand, or one's own password would buy more guesses at another's.
    pub fn succeeded(&mut self, source: &str) {
        if let Some(failures) = self.0.remove(source).filter(|failures| failures.count > 1) {
            self.0.insert(source.to_owned(), Failures { count: failures.count - 1, ..failures });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Seconds = 1_000_000;

    /// How many guesses get through in an hour of trying every second.
    fn guesses(throttle: &mut Throttle, source: &str) -> usize {
        (START..START + 3600).filter(|now| throttle.attempt(source, *now).is_ok()).count()
    }

    #[test]
    fn a_guesser_gets_one_try_a_minute_and_the_owner_is_not_held_up() {
        let mut throttle = Throttle::default();
        assert_eq!(guesses(&mut throttle, "stranger"), 68);
        for _ in 0..20 {
            assert_eq!(throttle.attempt("owner", START + 3600), Ok(()));
            throttle.succeeded("owner");
        }
    }

    #[test]
    fn many_addresses_get_one_try_each() {
        let mut throttle = Throttle::default();
        (0..MANY_SOURCES).for_each(|source| throttle.attempt(&source.to_string(), START).unwrap());
        assert_eq!([throttle.attempt("new", START), throttle.attempt("new", START)], [Ok(()), Err(LONGEST_WAIT)]);
        assert_eq!(throttle.attempt("new", START + FORGOTTEN_AFTER), Ok(()));
        assert_eq!(throttle.0.len(), 1);
    }
}
