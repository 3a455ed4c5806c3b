//! How often a check of a backup has been cut short. Losing this only gives it more tries.

use quorate_core::{Problem, ProblemReason};

use crate::mover::State;

/// At 20 s or more each, these outlast a reboot, and a lasting cause still comes to a verdict.
const TRIES: usize = 10;

#[derive(Default)]
pub struct Interruptions {
    occasion: String,
    pods: Vec<String>,
    cause: String,
}

impl Interruptions {
    /// Notes that `pod` was cut short, and returns whether another is to be made.
    pub fn forgives(&mut self, occasion: &str, pod: &str, cause: &str) -> bool {
        if self.occasion != occasion {
            *self = Self { occasion: occasion.to_owned(), ..Self::default() };
        }
        if !self.pods.iter().any(|it| it == pod) {
            self.pods.push(pod.to_owned());
        }
        cause.clone_into(&mut self.cause);
        self.pods.len() < TRIES
    }

    /// The last cause stands until a Pod has an answer.
    pub fn working(&self, occasion: &str) -> State {
        State::Working((self.occasion == occasion).then(|| {
            let message = format!("it is tried again: {}", self.cause);
            Problem::new(ProblemReason::Interrupted, message)
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_pod_counts_once_and_another_occasion_begins_anew() {
        let mut seen = Interruptions::default();
        for pod in (1..TRIES).chain(1..TRIES) {
            assert!(seen.forgives("first", &pod.to_string(), "no route"));
        }
        assert!(
            matches!(seen.working("first"), State::Working(Some(it)) if it.message.ends_with("no route"))
        );
        assert!(!seen.forgives("first", "last", "no route"));
        assert_eq!(seen.working("second"), State::Working(None));
        assert!(seen.forgives("second", "next", "no route"));
    }
}
