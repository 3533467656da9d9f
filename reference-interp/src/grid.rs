//! The shape of a dispatch. Invocations are numbered workgroup after workgroup, with x fastest.

use crate::{Stop, limits};

#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub groups: [u32; 3],
    pub local: [u32; 3],
    pub group_count: u32,
    pub group_size: u32,
}

impl Default for Grid {
    fn default() -> Self {
        Self { groups: [1; 3], local: [1; 3], group_count: 1, group_size: 1 }
    }
}

impl Grid {
    pub fn new(groups: [u32; 3], local: [u64; 3]) -> Result<Self, Stop> {
        let group_size = local.into_iter().fold(1, u64::saturating_mul);
        let group_count = groups.map(u64::from).into_iter().fold(1, u64::saturating_mul);
        if group_size == 0 {
            return Err(Stop::Unsupported("a workgroup size of zero".into()));
        }
        if group_size > limits::WORKGROUP_INVOCATIONS {
            return Err(Stop::limit("invocations in a workgroup", limits::WORKGROUP_INVOCATIONS));
        }
        if group_size.saturating_mul(group_count) > limits::INVOCATIONS {
            return Err(Stop::limit("invocations in a dispatch", limits::INVOCATIONS));
        }
        Ok(Self {
            groups,
            local: local.map(|size| size as u32),
            group_count: group_count as u32,
            group_size: group_size as u32,
        })
    }

    pub fn group_of(&self, invocation: u32) -> u32 {
        invocation / self.group_size
    }

    pub fn local_index(&self, invocation: u32) -> u32 {
        invocation % self.group_size
    }

    pub fn group_id(&self, invocation: u32) -> [u32; 3] {
        unflatten(self.group_of(invocation), self.groups)
    }

    pub fn local_id(&self, invocation: u32) -> [u32; 3] {
        unflatten(self.local_index(invocation), self.local)
    }

    pub fn global_id(&self, invocation: u32) -> [u32; 3] {
        let (group, local) = (self.group_id(invocation), self.local_id(invocation));
        std::array::from_fn(|axis| group[axis] * self.local[axis] + local[axis])
    }
}

fn unflatten(index: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
    [index % width, index / width % height, index / width / height]
}
