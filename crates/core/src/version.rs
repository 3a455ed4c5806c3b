//! etcd's release numbers.

use std::{fmt, str::FromStr};

use crate::{ParseError, stored_as_text};

/// A release of etcd 3, written `3.6.17` or `v3.6.17`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub minor: u16,
    pub patch: u16,
}

impl Version {
    pub const fn new(minor: u16, patch: u16) -> Self {
        Self { minor, patch }
    }

    /// The release that an image's tag names, as in `etcd:v3.6.17` or kubeadm's `etcd:3.6.5-0`.
    pub fn of_image(image: &str) -> Option<Self> {
        let name = image.split('@').next()?.rsplit('/').next()?;
        name.split_once(':')?.1.parse().ok()
    }

    /// Its minor version, as etcd names one.
    pub fn series(self) -> Self {
        Self::new(self.minor, 0)
    }

    /// How many learners a cluster of this version is run to take at once.
    pub fn max_learners(self) -> usize {
        if self.minor >= 6 { 2 } else { 1 }
    }

    /// The oldest patch of this minor that is known to keep a user within its prefixes.
    pub fn users_floor(self) -> Self {
        match self.minor {
            5 => Self::new(5, 36),
            6 => Self::new(6, 14),
            7 => Self::new(7, 1),
            minor => Self::new(minor, 0),
        }
    }

    /// The oldest patch of this minor from which etcd upgrades safely to the next minor.
    pub fn upgrade_floor(self) -> Self {
        match self.minor {
            5 => Self::new(5, 32),
            6 => Self::new(6, 11),
            minor => Self::new(minor, 0),
        }
    }
}

impl FromStr for Version {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parse = || {
            // A running etcd may report a suffix such as `-rc.1`.
            let release = text.strip_prefix('v').unwrap_or(text).split(['-', '+']).next()?;
            let (minor, patch) = release.strip_prefix("3.")?.split_once('.')?;
            Some(Self::new(minor.parse().ok()?, patch.parse().ok()?))
        };
        parse().ok_or_else(|| ParseError::new(text, "an etcd version such as 3.6.17"))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "3.{}.{}", self.minor, self.patch)
    }
}

stored_as_text!(Version, max_length = 32);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_names_its_release_only_in_a_whole_tag() {
        for image in
            ["etcd:v3.6.5", "mirror.test:5000/etcd:3.6.5-0", "a/etcd:v3.6.5-arm64@sha256:0"]
        {
            assert_eq!(Version::of_image(image), Some(Version::new(6, 5)), "{image}");
        }
        for image in ["mirror.test:5000/etcd", "etcd:3.6", "etcd:latest", "etcd@sha256:3.6.5"] {
            assert_eq!(Version::of_image(image), None, "{image}");
        }
    }

    #[test]
    fn reads_a_version_with_or_without_its_v() {
        for text in ["3.6.17", "v3.6.17", "3.6.17-rc.1"] {
            assert_eq!(text.parse(), Ok(Version::new(6, 17)));
        }
        for text in ["3.6", "4.0.0", "latest", ""] {
            assert!(text.parse::<Version>().is_err(), "{text}");
        }
    }
}
