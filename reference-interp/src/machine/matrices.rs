//! Cooperative matrices. Elements are dealt to the lanes in turn, by rows, which is one of the
//! layouts that a target may choose; where the lanes have room to spare, the first ones repeat.

use super::{Machine, collective::Members, subgroups::Team};
use crate::{
    Combiner, Scalar, Stop,
    memory::Address,
    program::{Collective, MatrixTransfer, Span},
};
use assay_ir::Op;

impl Machine<'_> {
    pub(super) fn transfer_matrix(
        &mut self,
        op: Op,
        transfer: &MatrixTransfer,
        team: &Team,
        members: &mut Members,
    ) -> Result<(), Stop> {
        let MatrixTransfer {
            rows,
            columns,
            row_major,
            unit,
            ref plan,
            memory_operands,
            pointer,
            stride,
            share,
        } = *transfer;
        self.require_full(team)?;
        self.require_uniform(members, pointer, "pointer")?;
        self.require_uniform(members, stride, "stride")?;
        let start = Address::from_bits(members[0].registers[pointer].bits());
        let stride = members[0].registers[stride].bits().saturating_mul(unit);
        let is_load = op == Op::CooperativeMatrixLoadKHR;
        let count =
            if is_load { u64::from(share.len) * members.len() as u64 } else { rows * columns };
        let memory_operands =
            crate::program::MemoryOperands { alignment: plan.extent as u32, ..memory_operands };
        self.spend(count)?;
        for place in 0..count {
            let element = place % (rows * columns);
            let (row, column) = (element / columns, element % columns);
            let (major, minor) = if row_major { (row, column) } else { (column, row) };
            let offset = major.saturating_mul(stride).saturating_add(minor * plan.extent);
            let address = i64::try_from(offset).ok().and_then(|offset| start.moved(offset));
            let address = Scalar::exact(address.unwrap_or(Address { offset: -1, ..start }).bits());
            let register = share.part((place / members.len() as u64) as u32, 1);
            let member = &mut *members[(place % members.len() as u64) as usize];
            self.here.1 = member.id;
            match is_load {
                true => self.load(member, address, plan, memory_operands, register)?,
                false => self.store(member, address, plan, memory_operands, register)?,
            }
        }
        Ok(())
    }

    pub(super) fn multiply_add(
        &mut self,
        collective: &Collective,
        combiner: &Combiner,
        [m, n, k]: [usize; 3],
        team: &Team,
        members: &mut Members,
    ) -> Result<(), Stop> {
        self.require_full(team)?;
        self.spend((m as u64).saturating_mul(n as u64).saturating_mul(k as u64) / 4)?;
        let lanes = members.len();
        let element = |matrix: Span, index: usize| {
            members[index % lanes].registers[matrix.at((index / lanes) as u32)]
        };
        let [a, b, c] = [0, 1, 2].map(|index| collective.args[index]);
        let rows: Vec<Scalar> = (0..m * k).map(|index| element(a, index)).collect();
        let columns: Vec<Scalar> =
            (0..n * k).map(|index| element(b, index % k * n + index / k)).collect();
        let row = |index: usize| &rows[index / n * k..][..k];
        let column = |index: usize| &columns[index % n * k..][..k];
        let product = |index| combiner.multiply_add(row(index), column(index), element(c, index));
        let mut results: Vec<Scalar> = (0..m * n).map(product).collect();
        if (0..m * n)
            .any(|at| results[at].is_poison() && combiner.may_overflow(row(at), column(at)))
        {
            results.iter_mut().for_each(|result| *result = combiner.after_overflow(*result));
        }
        for (place, &result) in
            results.iter().cycle().take(collective.to.len as usize * lanes).enumerate()
        {
            members[place % lanes].registers[collective.to.at((place / lanes) as u32)] = result;
        }
        Ok(())
    }

    fn require_full(&self, team: &Team) -> Result<(), Stop> {
        match team.lanes.len() {
            present if present == team.size as usize => Ok(()),
            present => Err(self.undefined(format!(
                "a cooperative matrix needs all {} lanes, but the subgroup has {present}",
                team.size
            ))),
        }
    }
}
