//! Raft's arithmetic.

/// How many of `voters` must agree.
pub const fn of(voters: usize) -> usize {
    voters / 2 + 1
}

/// How many more voters can fail before the cluster stops.
pub const fn spare(voters: usize, healthy: usize) -> usize {
    healthy.saturating_sub(of(voters))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_even_voter_adds_no_tolerance() {
        let spare: Vec<_> = (1..=7).map(|voters| super::spare(voters, voters)).collect();
        assert_eq!(spare, [0, 0, 1, 1, 2, 2, 3]);
    }
}
