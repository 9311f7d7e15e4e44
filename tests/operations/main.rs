//! What an operator relies on, tried on the real binary: nothing lost, nobody let in, steady under overload.

mod access;
mod backup;
mod crashes;
mod damage;
mod disks;
mod ledger;
mod lifecycle;
mod memory;
mod overload;
mod recovery;
#[path = "../support/mod.rs"]
mod support;
#[path = "../neural/tiny_model.rs"]
mod tiny_model;
mod tools;
mod upgrade;
