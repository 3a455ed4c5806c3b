//! What Events say of the keyring.

use quorate_core::RotationStage;

use crate::decide::{Change, Pick};
use crate::round::Round;

/// The reason and the text of the Event for a change of the keyring.
pub fn news(round: &Round<'_>, change: &Change) -> Option<(&'static str, String)> {
    let Some(keys) = round.keys() else {
        return Some(("CACreated", format!("the CA is in Secret {}", round.keyring_name)));
    };
    let note = match change.progress.stage {
        stage if stage == keys.progress.stage && change.next != Some(Pick::Wanted) => return None,
        Some(RotationStage::Trusting) => "the members restart to trust a new CA too",
        Some(RotationStage::Overlapping) => {
            "clients have certificates of the new CA, and must load their Secret again"
        }
        Some(RotationStage::Dropping) => "the members restart to stop trusting the old CA",
        Some(RotationStage::Replacing) => {
            "the CA is not valid at this time, so all members restart at once with another"
        }
        None if change.progress.epoch > keys.progress.epoch => "the rotation is called off",
        None => "the rotation is complete",
    };
    Some(("CARotation", note.to_owned()))
}

/// The same for a write to the Secret that does not count yet.
pub fn news_of_custody(round: &Round<'_>, change: &Change) -> Option<(&'static str, String)> {
    let (name, spare) = (&round.keyring_name, &round.spare_name);
    Some(match (&round.keyring, round.keys()) {
        (_, None) => {
            let note = format!(
                "Secret {name} is gone and no member could serve, so there is a new CA in Secret \
                 {spare}: clients must load their Secret again"
            );
            ("CALost", note)
        }
        (None, _) => ("CASecretRestored", format!("made Secret {name} again, from its spare")),
        _ if matches!(change.next, Some(Pick::Late | Pick::LateNext)) => {
            ("CARotation", format!("Secret {name} is back, so the members return to its CA"))
        }
        _ => return None,
    })
}
