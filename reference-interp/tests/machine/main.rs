//! Whole programs through `run`. Each rule is tested from both sides: what it allows is accepted,
//! and the nearest thing that it forbids is refused.

mod addresses;
mod atomics;
mod draws;
mod flow;
mod kernels;
mod layout;
mod limits;
mod matrices;
mod memory;
mod orders;
mod races;
mod results;
mod specialization;
mod subgroups;
mod support;
mod threads;
mod ways;
