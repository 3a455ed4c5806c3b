//! Sizes and lengths of time, as people write them in manifests.

use std::{fmt, str::FromStr, time::Duration};

use crate::{ParseError, stored_as_text};

/// A number of bytes, written as a Kubernetes quantity such as `512Mi` or `1.5G`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

const SIZE_UNITS: [(&str, u64); 9] = [
    ("Ti", 1 << 40),
    ("Gi", 1 << 30),
    ("Mi", 1 << 20),
    ("Ki", 1 << 10),
    ("T", 1_000_000_000_000),
    ("G", 1_000_000_000),
    ("M", 1_000_000),
    ("k", 1_000),
    ("", 1),
];

impl Size {
    /// Admission holds users to this, so that whatever it accepts also parses.
    pub(crate) const PATTERN: &str = "^([0-9]{1,6}([.][0-9]{1,6})?([KMGT]i|[kMGT])|[0-9]{1,18})$";

    pub const fn mebibytes(count: u64) -> Self {
        Self(count << 20)
    }
}

impl FromStr for Size {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parse = || {
            let (number, unit) = SIZE_UNITS
                .iter()
                .find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit)))?;
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            let digits: u64 = format!("{whole}{fraction}").parse().ok()?;
            let scale = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
            u64::try_from((u128::from(digits) * u128::from(unit)).div_ceil(scale)).ok()
        };
        parse().map(Self).ok_or_else(|| ParseError::new(text, "a size such as 512Mi or 2Gi"))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (suffix, unit) = SIZE_UNITS
            .into_iter()
            .find(|(_, unit)| {
                self.0.is_multiple_of(*unit) && (1..1_000_000).contains(&(self.0 / unit))
            })
            .unwrap_or(("", 1));
        write!(f, "{}{suffix}", self.0 / unit)
    }
}

stored_as_text!(Size, max_length = 32);

/// The number in a Kubernetes quantity of any resource, such as `500m` or `1Gi`.
pub fn amount(quantity: &str) -> Option<f64> {
    let milli = || Some(quantity.strip_suffix('m')?.parse::<f64>().ok()? / 1000.0);
    quantity.parse().ok().or_else(milli).or_else(|| Some(quantity.parse::<Size>().ok()?.0 as f64))
}

/// A length of time in whole seconds, written as `90s`, `1h30m` or `30d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period(pub Duration);

/// A day is read and never written, so a printed time is also one of Go's.
const DAY: (char, u64) = ('d', 24 * 3600);
const TIME_UNITS: [(char, u64); 3] = [('h', 3600), ('m', 60), ('s', 1)];

impl Period {
    /// Admission holds users to this, so that whatever it accepts also parses.
    pub(crate) const PATTERN: &str = "^([0-9]{1,4}d|[0-9]{1,6}[hms]){1,4}$";

    pub const fn seconds(count: u64) -> Self {
        Self(Duration::from_secs(count))
    }

    /// What a slow disk needs for a database: 100 s a gibibyte. While etcd opens, checks or
    /// defragments one it shows no progress, so each wait for that is longer by this.
    pub const fn for_database(bytes: u64) -> Self {
        Self::seconds(bytes / ((1 << 30) / 100))
    }

    /// The same for a member that has fallen behind as it opened its database. It receives another,
    /// and opens that too.
    pub const fn to_catch_up(bytes: u64) -> Self {
        Self::for_database(bytes.saturating_mul(3))
    }
}

impl FromStr for Period {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let seconds = |part: &str| {
            TIME_UNITS.iter().chain([&DAY]).find_map(|(suffix, unit)| {
                Some(u64::from(part.strip_suffix(*suffix)?.parse::<u32>().ok()?) * unit)
            })
        };
        text.split_inclusive(|c: char| !c.is_ascii_digit())
            .map(seconds)
            .sum::<Option<u64>>()
            .filter(|_| !text.is_empty())
            .map(Self::seconds)
            .ok_or_else(|| ParseError::new(text, "a length of time such as 90s, 1h30m or 30d"))
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rest = self.0.as_secs();
        if rest == 0 {
            return f.write_str("0s");
        }
        for (suffix, unit) in TIME_UNITS {
            if rest >= unit {
                write!(f, "{}{suffix}", rest / unit)?;
                rest %= unit;
            }
        }
        Ok(())
    }
}

stored_as_text!(Period, max_length = 32);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_read_and_print_as_quantities() {
        for (text, bytes, printed) in [
            ("1Gi", 1 << 30, "1Gi"),
            ("1.5Gi", 3 << 29, "1536Mi"),
            ("2G", 2_000_000_000, "2G"),
            ("1073741824", 1 << 30, "1Gi"),
            ("0.1Gi", 107_374_183, "107374183"),
            ("0", 0, "0"),
        ] {
            assert_eq!(text.parse(), Ok(Size(bytes)), "{text}");
            assert_eq!(Size(bytes).to_string(), printed);
        }
        for text in ["", "Gi", "1GB", "-1Gi", "1.2.3Gi", "99999999999Ti"] {
            assert!(text.parse::<Size>().is_err(), "{text}");
        }
    }

    #[test]
    fn periods_read_and_print_as_go_durations() {
        for (text, seconds, printed) in [
            ("90s", 90, "1m30s"),
            ("1h30m", 5400, "1h30m"),
            ("2d1h", 176_400, "49h"),
            ("0s", 0, "0s"),
        ] {
            assert_eq!(text.parse(), Ok(Period::seconds(seconds)), "{text}");
            assert_eq!(Period::seconds(seconds).to_string(), printed);
        }
        for text in ["", "5", "m", "1w", "-5s", "1.5h", "5é"] {
            assert!(text.parse::<Period>().is_err(), "{text}");
        }
    }
}
