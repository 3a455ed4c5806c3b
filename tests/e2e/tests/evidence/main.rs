//! Quorate acts on the cause of a fault, keeps the voters apart, and says only what is so.

mod causes;
mod spread;
mod status;
