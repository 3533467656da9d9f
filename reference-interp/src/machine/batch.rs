//! Runs the invocations of a graphics stage that belong together: a vertex, a patch, a workgroup, a
//! fragment or a quad. What drives the pipeline gives them their inputs, and takes what they leave.

use super::{Invocation, Machine, Space, execute::Pause, schedule::Workgroup};
use crate::{
    Doubt, DoubtKind, Lane, Scalar, Site, Stop, limits,
    memory::{Contents, Writer},
    program::{Ports, SharedVariable, Span},
};
use assay_ir::{Op, PipelineStage};

/// What goes into a batch, and what came out of the last one.
#[derive(Default)]
pub struct Batch {
    pub members: Vec<Member>,
    /// Those of one member after another.
    pub inputs: Vec<Scalar>,
    /// Likewise, unless they have them in common.
    pub outputs: Vec<Scalar>,
    /// What a task leaves, and a mesh finds.
    pub payload: Vec<Scalar>,
    pub signals: Vec<Signal>,
    /// 1 along an axis on which quads start at odd pixels.
    pub quad_origin: [u32; 2],
}

#[derive(Clone, Copy)]
pub struct Member {
    pub id: u32,
    pub is_helper: Scalar,
    pub is_discarded: Scalar,
    pub trail: Scalar,
}

/// An instruction that told the pipeline something.
pub struct Signal {
    pub op: Op,
    pub values: Vec<Scalar>,
}

impl Member {
    pub fn new(id: u32) -> Self {
        let no = Scalar::exact(0);
        Self { id, is_helper: no, is_discarded: no, trail: no }
    }
}

impl Batch {
    pub fn clear(&mut self) {
        self.members.clear();
        self.inputs.clear();
    }
}

impl<'a> Machine<'a> {
    pub fn run_batch(&mut self, ports: &Ports) -> Result<(), Stop> {
        let (inputs, outputs) = (ports.input.len as usize, ports.output.len as usize);
        let mut team = Workgroup::default();
        self.batch.signals.clear();
        self.batch.outputs.resize(self.batch.members.len() * outputs, Scalar::POISON);
        let has_memory = self.program.objects.workgroup_bytes > 0;
        if has_memory {
            self.fill_shared_memory(ports)?;
        }
        for index in 0..self.batch.members.len() {
            let Member { id, is_helper, .. } = self.batch.members[index];
            let mut invocation = self.start_invocation(id)?;
            invocation.registers[ports.input]
                .copy_from_slice(&self.batch.inputs[index * inputs..][..inputs]);
            invocation.registers[ports.is_helper] = is_helper;
            self.run_member(ports, invocation, &mut team)?;
        }
        while self.hold_meeting(&mut team)? {
            while let Some(invocation) = team.ready.pop_front() {
                self.run_member(ports, invocation, &mut team)?;
            }
        }
        if has_memory {
            self.empty_shared_memory(ports);
        }
        Ok(())
    }

    fn run_member(
        &mut self,
        ports: &Ports,
        mut invocation: Invocation<'a>,
        team: &mut Workgroup<'a>,
    ) -> Result<(), Stop> {
        if self.execute(&mut invocation)? == Pause::Meeting {
            self.note_position(&mut invocation)?;
            team.meeting.push(invocation);
            return Ok(());
        }
        let (registers, count) = (&invocation.registers, ports.output.len as usize);
        let mut members = self.batch.members.iter_mut().enumerate();
        if count > 0 || ports.stage == PipelineStage::Fragment {
            let found = members.find(|(_, member)| member.id == invocation.id);
            let (index, member) = found.ok_or_else(|| Stop::Internal("a stranger ended".into()))?;
            member.is_discarded = registers[ports.is_discarded];
            member.trail = registers[ports.trail];
            self.batch.outputs[index * count..][..count].copy_from_slice(&registers[ports.output]);
        }
        self.spare.push(invocation);
        Ok(())
    }

    fn fill_shared_memory(&mut self, ports: &Ports) -> Result<(), Stop> {
        let (program, space) = (self.program, self.program.objects.workgroup_space());
        self.spaces[space] = Space::default();
        self.zero_workgroup_memory()?;
        let initialized = (ports.shared.iter())
            .filter_map(|shared| Some((shared, &program.constants()[shared.initializer?.range()])));
        let given = ports.payload.iter().filter(|_| ports.stage == PipelineStage::Mesh);
        let mut moved = 0;
        for (shared, values) in initialized.chain(given.map(|it| (it, &self.batch.payload[..]))) {
            let writer = Writer::new(shared.variable, 0);
            for (leaf, &value) in shared.plan.leaves.iter().zip(values) {
                let offset = shared.base + leaf.offset as usize;
                self.spaces[space].contents.write(offset, leaf.ty, value, writer);
            }
            moved += values.len();
        }
        self.spend((moved + ports.outputs.len()) as u64 / 4)
    }

    fn empty_shared_memory(&mut self, ports: &Ports) {
        let contents = &self.spaces[self.program.objects.workgroup_space()].contents;
        let read = |shared: &SharedVariable, to: &mut Vec<Scalar>| {
            let leaves = shared.plan.leaves.iter();
            to.extend(
                leaves.map(|it| contents.read(shared.base + it.offset as usize, it.ty.bytes())),
            );
        };
        ports.shared.iter().for_each(|shared| read(shared, &mut self.batch.outputs));
        if let (PipelineStage::Task, Some(payload)) = (ports.stage, &ports.payload) {
            self.batch.payload.clear();
            read(payload, &mut self.batch.payload);
        }
    }

    pub(super) fn signal(
        &mut self,
        invocation: &Invocation,
        op: Op,
        values: Span,
    ) -> Result<(), Stop> {
        if self.batch.signals.len() * (values.len as usize + 4) > limits::SCALARS as usize {
            return Err(Stop::limit("scalars that one invocation emits", limits::SCALARS));
        }
        self.batch.signals.push(Signal { op, values: invocation.registers[values].to_vec() });
        self.spend(u64::from(values.len) / 4)
    }

    /// Nothing says which invocations of a draw make a subgroup. We take a quad, a patch or one alone.
    pub(super) fn lane_in_draw(&self, ports: &Ports, invocation: u32) -> Lane {
        let grid = &self.program.grid;
        let lane = if ports.stage == PipelineStage::Fragment {
            let ([x, y, _], [left, top]) = (grid.global_id(invocation), self.batch.quad_origin);
            (x + left) % 2 + (y + top) % 2 * 2
        } else {
            grid.local_index(invocation)
        };
        let size = ports.subgroup_size;
        Lane { subgroup: lane / size, lane: lane % size, size }
    }

    pub fn buffer(&self, index: usize) -> &Contents {
        &self.spaces[index].contents
    }

    pub fn is_in_doubt(&self) -> bool {
        self.doubt.is_some()
    }

    /// For what the pipeline finds, and no instruction did.
    pub fn doubt_in_draw(&mut self, site: Site, kind: DoubtKind) {
        self.doubt.get_or_insert(Doubt { site, kind, cause: None });
    }

    pub fn inherit_doubt(&mut self, doubt: Option<Doubt>) {
        self.doubt = doubt.or(self.doubt.take());
    }
}
