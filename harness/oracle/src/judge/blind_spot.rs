//! Why outputs went unchecked.

use super::{Oracle, compare::LEFT_OPEN};
use assay_ir::Assumption;
use assay_reference::{Cause, Doubt, Output, Site, Unchecked};
use std::{collections::BTreeSet, fmt};

#[derive(Clone, Debug)]
pub enum BlindSpot {
    /// The whole dispatch is in doubt.
    Doubt(Doubt),
    Value(Unchecked),
    /// The store of a set that holds every number.
    Wide(Site),
    /// An interpreter that stood in for the device could not tell the value.
    LeftOpen,
    /// Why some printed text was not compared.
    Text(&'static str),
}

/// The first few causes, and the first that each assumption would lift.
#[derive(Default)]
pub struct BlindSpots {
    seen: BTreeSet<(usize, Option<Cause>)>,
    pub list: Vec<BlindSpot>,
}

impl BlindSpot {
    pub fn assumption(&self) -> Option<Assumption> {
        match self {
            Self::Doubt(doubt) => doubt.cause.as_ref()?.assumption,
            Self::Value(value) => value.assumption,
            Self::Wide(_) | Self::LeftOpen | Self::Text(_) => None,
        }
    }
}

impl BlindSpots {
    pub fn note(&mut self, oracle: &Oracle, output: &Output, is_hidden: bool) {
        if !self.seen.insert((output.stage, output.value.origin())) {
            return;
        }
        let (module, invocation) = (oracle.stage(output.stage), Some(output.invocation));
        self.push(match Unchecked::of(module, &output.value, invocation) {
            Some(value) => BlindSpot::Value(value),
            None if is_hidden => BlindSpot::LeftOpen,
            None => BlindSpot::Wide(Site::new(module, output.writer, invocation)),
        });
    }

    pub fn push(&mut self, spot: BlindSpot) {
        const MOST_CAUSES: usize = 3;
        let is_named = |name| self.list.iter().any(|other| other.assumption() == Some(name));
        if spot.assumption().map_or(self.list.len() < MOST_CAUSES, |name| !is_named(name)) {
            self.list.push(spot);
        }
    }
}

impl fmt::Display for BlindSpot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Doubt(doubt) => doubt.fmt(f),
            Self::Value(value) => value.fmt(f),
            Self::Wide(store) => write!(
                f,
                "{store} stores a value with no bound: the errors that are allowed on the way to it \
                 add up to every number. Give moderate inputs, or fewer steps"
            ),
            Self::LeftOpen => f.write_str(LEFT_OPEN),
            Self::Text(why) => f.write_str(why),
        }
    }
}
