//! What every Quorate controller shares.
