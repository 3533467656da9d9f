//! Which invocation is which lane, and whether a recorded mapping is one that a target may choose.
//!
//! No formula links local ids to lanes (Vulkan, "Built-In Variables"), so the mapping is an input.

use crate::{IllegalRecord, Lane, Lanes, RecordFault, Settings, Stop, grid::Grid};
use assay_ir::{
    EntryPoint, Environment, ExecutionMode, Module, SubgroupRequest, SubgroupSize, Version, spirv,
};

/// The largest subgroup on Vulkan, and the number of bits in a ballot.
pub const BALLOT_BITS: u32 = 128;

/// How a compute shader that takes derivatives groups its invocations in fours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quads {
    Square,
    Linear,
}

/// What the module, the launch and the target say about subgroups.
pub struct LaneRules<'a> {
    settings: &'a Settings<'a>,
    environment: Environment,
    required: Option<u32>,
    full_if_even: bool,
    pub quads: Option<Quads>,
}

pub struct LaneMap {
    /// For one workgroup or for all.
    table: Vec<Lane>,
    populations: Vec<Vec<u32>>,
}

impl Quads {
    /// The quad of the invocation with this local index, and its position there.
    pub fn place(self, grid: &Grid, index: u32) -> (u32, u32) {
        let [x, y, z] = grid.local_id(index);
        let [width, height, _] = grid.local.map(|size| size.div_ceil(2));
        match self {
            Self::Square => ((z * height + y / 2) * width + x / 2, y % 2 * 2 + x % 2),
            Self::Linear => (index / 4, index % 4),
        }
    }

    fn fit(self, grid: &Grid) -> bool {
        match self {
            Self::Square => grid.local[..2].iter().all(|size| size.is_multiple_of(2)),
            Self::Linear => grid.group_size.is_multiple_of(4),
        }
    }
}

impl<'a> LaneRules<'a> {
    pub fn new(
        module: &Module,
        entry: &EntryPoint,
        request: SubgroupRequest,
        settings: &'a Settings<'a>,
    ) -> Self {
        use spirv::ExecutionMode as Mode;
        let offered = &settings.features.subgroups;
        let by_request = request.size.map(|size| match size {
            SubgroupSize::Exactly(size) => size,
            SubgroupSize::Smallest => offered.min,
            SubgroupSize::Largest => offered.max,
        });
        let by_kernel = entry.modes.iter().find_map(|mode| match mode {
            ExecutionMode::Plain(Mode::SubgroupSize, literals) => literals.first().copied(),
            _ => None,
        });
        let quads = [
            (Mode::DerivativeGroupQuadsKHR, Quads::Square),
            (Mode::DerivativeGroupLinearKHR, Quads::Linear),
        ];
        Self {
            settings,
            environment: module.environment(),
            required: by_request.or(by_kernel),
            full_if_even: request.full || module.version >= Version::v1(6),
            quads: quads.iter().find(|(mode, _)| entry.has_mode(*mode, &[])).map(|pair| pair.1),
        }
    }

    /// The subgroup size of this run.
    pub fn size(&self) -> u32 {
        let size = match self.settings.lanes {
            Lanes::Assumed(size) => self.required.unwrap_or(size),
            Lanes::Recorded(table) => table.iter().map(|lane| lane.size).max().unwrap_or(1),
        };
        size.max(1)
    }

    pub fn map(&self, grid: &Grid) -> Result<LaneMap, Stop> {
        if self.quads.is_some_and(|quads| !quads.fit(grid)) {
            return Err(Stop::Unsupported(
                "derivative groups that the workgroup cannot fill".into(),
            ));
        }
        let size = self.size();
        let table: Vec<Lane> = match self.settings.lanes {
            Lanes::Assumed(_) => {
                (0..grid.group_size).map(|index| self.assume(grid, index, size)).collect()
            }
            Lanes::Recorded(table) => {
                self.check(grid, table, size)?;
                table.to_vec()
            }
        };
        let populations = table.chunks(grid.group_size as usize).map(populations).collect();
        Ok(LaneMap { table, populations })
    }

    fn assume(&self, grid: &Grid, index: u32, size: u32) -> Lane {
        let place = self.quads.map_or(index, |quads| {
            let (quad, position) = quads.place(grid, index);
            quad * 4 + position
        });
        Lane { subgroup: place / size, lane: place % size, size }
    }

    fn check(&self, grid: &Grid, table: &[Lane], size: u32) -> Result<(), Stop> {
        let group_size = grid.group_size as usize;
        if table.len() != group_size && table.len() != group_size * grid.group_count.max(1) as usize
        {
            return Err(Stop::Unsupported(format!(
                "a lane record of {} entries for {} workgroups of {group_size}",
                table.len(),
                grid.group_count
            )));
        }
        let illegal = |kind, explanation| IllegalRecord { about: None, kind, explanation };
        self.check_size(table, size).map_err(|why| illegal(RecordFault::SubgroupSize, why))?;
        for (group, lanes) in table.chunks(group_size).enumerate() {
            self.check_workgroup(grid, lanes, size).map_err(|why| {
                illegal(RecordFault::LaneMapping, format!("in workgroup {group}, {why}"))
            })?;
        }
        Ok(())
    }

    fn check_size(&self, table: &[Lane], size: u32) -> Result<(), String> {
        if let Some(required) = self.required.filter(|&required| required != size) {
            return Err(format!("the subgroup size is {size}, but {required} was required"));
        }
        if self.environment == Environment::OpenCl || table.is_empty() {
            return Ok(());
        }
        if let Some(other) = table.iter().find(|lane| lane.size != size) {
            return Err(format!("one dispatch has subgroup sizes {} and {size}", other.size));
        }
        let offered = &self.settings.features.subgroups;
        if !size.is_power_of_two() || size > BALLOT_BITS {
            return Err(format!("the subgroup size {size} is no power of two up to {BALLOT_BITS}"));
        }
        let advertised = (offered.min..=offered.max).contains(&size) || offered.usual == Some(size);
        if !advertised && self.required.is_none() {
            return Err(format!(
                "the subgroup size is {size}, but the device reports {} to {}",
                offered.min, offered.max
            ));
        }
        Ok(())
    }

    fn check_workgroup(&self, grid: &Grid, lanes: &[Lane], size: u32) -> Result<(), String> {
        let mut places: Vec<_> = lanes.iter().map(|lane| (lane.subgroup, lane.lane)).collect();
        places.sort_unstable();
        if let Some(lane) = lanes.iter().find(|lane| lane.lane >= lane.size) {
            return Err(format!("an invocation is lane {} of {}", lane.lane, lane.size));
        }
        if let Some(lane) = lanes.iter().find(|lane| lane.subgroup >= grid.group_size) {
            return Err(format!("subgroup {} has an id beyond any count", lane.subgroup));
        }
        if let Some(pair) = places.windows(2).find(|pair| pair[0] == pair[1]) {
            let (subgroup, lane) = pair[0];
            return Err(format!("two invocations are lane {lane} of subgroup {subgroup}"));
        }
        if self.environment == Environment::OpenCl {
            check_equal_sizes(&places, &populations(lanes))?;
        } else if self.full_if_even && grid.local[0].is_multiple_of(size) {
            let mut expected = (0..).map(|place| (place / size, place % size));
            if let Some((subgroup, lane)) =
                places.iter().find_map(|&place| expected.next().filter(|&due| due != place))
            {
                return Err(format!("subgroup {subgroup} must be full, but lacks lane {lane}"));
            }
        }
        self.quads.map_or(Ok(()), |quads| check_quads(quads, grid, lanes, size))
    }
}

/// All subgroups have one size, but the last may be smaller (OpenCL API, "Mapping Work-items Onto an
/// ND-range"). That size may be below the maximum, and ids count from 0 without gaps.
fn check_equal_sizes(places: &[(u32, u32)], populations: &[u32]) -> Result<(), String> {
    let first = populations.first().copied().unwrap_or(0);
    for (subgroup, &population) in populations.iter().enumerate() {
        let is_last = subgroup + 1 == populations.len();
        if population > first || population < first && !is_last {
            return Err(format!(
                "subgroup {subgroup} has {population} invocations and subgroup 0 has {first}, \
                 but only the last may differ, by being smaller"
            ));
        }
    }
    match places.iter().find(|&&(subgroup, lane)| lane >= populations[subgroup as usize]) {
        Some(&(subgroup, lane)) => Err(format!(
            "subgroup {subgroup} has {} invocations, but one is lane {lane}",
            populations[subgroup as usize]
        )),
        None => Ok(()),
    }
}

/// A derivative group is a quad of lanes, in the same order (Vulkan, "Quad").
fn check_quads(quads: Quads, grid: &Grid, lanes: &[Lane], size: u32) -> Result<(), String> {
    let mut homes = vec![None; lanes.len() / 4];
    for (index, lane) in lanes.iter().enumerate().filter(|_| size >= 4) {
        let (quad, position) = quads.place(grid, index as u32);
        let home = (lane.subgroup, lane.lane / 4);
        if lane.lane % 4 != position || *homes[quad as usize].get_or_insert(home) != home {
            return Err(format!(
                "local index {index} is lane {} of subgroup {}, outside its derivative group",
                lane.lane, lane.subgroup
            ));
        }
    }
    Ok(())
}

impl LaneMap {
    pub fn of(&self, invocation: u32) -> Lane {
        self.table[invocation as usize % self.table.len()]
    }

    /// How many invocations each subgroup of a workgroup has.
    pub fn populations(&self, group: u32) -> &[u32] {
        &self.populations[group as usize % self.populations.len()]
    }
}

fn populations(workgroup: &[Lane]) -> Vec<u32> {
    let count = workgroup.iter().map(|lane| lane.subgroup as usize + 1).max();
    let mut populations = vec![0; count.unwrap_or(0)];
    workgroup.iter().for_each(|lane| populations[lane.subgroup as usize] += 1);
    populations
}
