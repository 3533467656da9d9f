//! Subgroup and workgroup operations, and cooperative matrices.

use super::site::{Site, fits};
use crate::{
    Class::*,
    Error, Length,
    Op::*,
    Signature, Type, TypeId,
    error::{invalid, require},
};
use spirv::{CooperativeMatrixUse, GroupOperation, Scope, StorageClass};

impl Site<'_> {
    pub fn group(&self) -> Result<(), Error> {
        self.group_types()?;
        let (op, result) = (self.inst.op, self.result);
        let is_non_uniform = op.row().name.starts_with("GroupNonUniform");
        if !is_non_uniform || matches!(op, GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR) {
            return Ok(());
        }
        require!(
            op == GroupNonUniformRotateKHR || self.scope(0)? != Some(Scope::Workgroup),
            "its scope must be Subgroup"
        );
        let is_signed = |ty| self.any_shape(ty).is_ok_and(|shape| shape.is_signed());
        let has_unsigned_data = op.row().name.contains("Ballot")
            || matches!(op, GroupNonUniformUMin | GroupNonUniformUMax);
        let mut unsigned = self.types().skip(if has_unsigned_data { 1 } else { 2 });
        let has_signed = unsigned.any(is_signed) || has_unsigned_data && is_signed(result);
        require!(!has_signed, "it takes and gives unsigned integers there");
        if op == GroupNonUniformBallotBitCount {
            require!(
                self.group_operation()? != GroupOperation::ClusteredReduce,
                "it has no clusters"
            );
        }
        if let (GroupNonUniformRotateKHR, Some(&cluster)) = (op, self.inst.args.get(3)) {
            require!(
                self.module.constant_bits(cluster).is_none_or(u64::is_power_of_two),
                "its cluster size must be a power of two"
            );
        }
        Ok(())
    }

    fn group_types(&self) -> Result<(), Error> {
        let (op, result) = (self.inst.op, self.result);
        let truth = |ty| self.scalar(ty, Bool).map(drop);
        let ballot = |ty| self.sized(ty, Int, 32, 4);
        if matches!(op, GroupNonUniformQuadAllKHR | GroupNonUniformQuadAnyKHR) {
            return truth(result).and(truth(self.arg(0)?));
        }
        let scope = self.execution_scope(0)?;
        require!(
            !self.is_vulkan() || scope != Some(Scope::Workgroup),
            "its scope must be Subgroup"
        );
        require!(
            matches!(scope, None | Some(Scope::Workgroup | Scope::Subgroup)),
            "its scope must be Workgroup or Subgroup"
        );
        if op == GroupNonUniformElect {
            return truth(result);
        }
        let data = self.arg(1)?;
        if let Signature::Scan(class) = op.row().signature {
            self.shape(result, class)?;
            let is_clustered = self.group_operation()? == GroupOperation::ClusteredReduce;
            require!(
                !is_clustered || self.inst.args.len() == 3,
                "a clustered reduction needs a cluster size"
            );
            return fits(data == result).and(self.cluster_size(2));
        }
        match op {
            GroupNonUniformAll | GroupNonUniformAny | GroupAll | GroupAny => {
                truth(result).and(truth(data))
            }
            GroupNonUniformAllEqual => self.any_shape(data).and(truth(result)),
            GroupNonUniformBallot => ballot(result).and(truth(data)),
            GroupNonUniformInverseBallot => truth(result).and(ballot(data)),
            GroupNonUniformBallotBitExtract => self.integer(2).and(truth(result)).and(ballot(data)),
            GroupNonUniformBallotBitCount => {
                self.group_operation().and(self.scalar(result, Int)).and(ballot(data))
            }
            GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB => {
                self.scalar(result, Int).and(ballot(data))
            }
            _ => {
                match op {
                    GroupNonUniformBroadcastFirst => {}
                    GroupBroadcast => fits(self.shape(self.arg(2)?, Int)?.count <= 3)?,
                    GroupNonUniformQuadSwap => require!(
                        self.integer(2).is_ok() && self.module[self.value(2)?].def.is_constant(),
                        "its direction must be a constant"
                    ),
                    _ => self.integer(2).and(self.cluster_size(3))?,
                }
                self.any_shape(result).and(fits(data == result))
            }
        }
    }

    fn group_operation(&self) -> Result<GroupOperation, Error> {
        let operation = GroupOperation::from_u32(self.literal(0)?)
            .filter(|&found| found <= GroupOperation::ClusteredReduce);
        operation.ok_or_else(|| Error::unsupported("partitioned subgroup operations"))
    }

    /// An operand that may be left out.
    fn cluster_size(&self, index: usize) -> Result<(), Error> {
        let Ok(size) = self.value(index) else { return Ok(()) };
        self.integer(index)?;
        require!(self.module[size].def.is_constant(), "its cluster size must be a constant");
        Ok(())
    }

    fn matrix(&self, ty: TypeId) -> Result<(Length, Length, CooperativeMatrixUse), Error> {
        match self.module.types[ty] {
            Type::CooperativeMatrix { rows, columns, usage, .. } => Ok((rows, columns, usage)),
            _ => Err(invalid!("expected a cooperative matrix")),
        }
    }

    pub fn cooperative_matrix(&self) -> Result<(), Error> {
        use CooperativeMatrixUse::*;
        let layout = match self.inst.op {
            CooperativeMatrixLengthKHR => {
                return self.matrix(self.inst.type_operand.unwrap_or(self.result)).and(self.sized(
                    self.result,
                    Int,
                    32,
                    1,
                ));
            }
            CooperativeMatrixLoadKHR => self.matrix(self.result).map(|_| 1)?,
            CooperativeMatrixStoreKHR => {
                self.written(0).and(self.matrix(self.arg(1)?)).map(|_| 2)?
            }
            _ => {
                let (a, b, c, result) = (
                    self.matrix(self.arg(0)?)?,
                    self.matrix(self.arg(1)?)?,
                    self.matrix(self.arg(2)?)?,
                    self.matrix(self.result)?,
                );
                let agree = |pair| !matches!(pair, (Length::Fixed(left), Length::Fixed(right)) if left != right);
                let sizes = [(a.0, c.0), (a.1, b.0), (b.1, c.1), (c.0, result.0), (c.1, result.1)];
                return fits(
                    [a.2, b.2, c.2, result.2]
                        == [MatrixAKHR, MatrixBKHR, MatrixAccumulatorKHR, MatrixAccumulatorKHR]
                        && sizes.into_iter().all(agree),
                );
            }
        };
        let (class, pointee) = self.pointer(self.arg(0)?)?;
        require!(
            matches!(
                class,
                StorageClass::Workgroup
                    | StorageClass::StorageBuffer
                    | StorageClass::PhysicalStorageBuffer
            ),
            "a matrix cannot be in {class:?} storage"
        );
        pointee.map(|pointee| self.any_shape(pointee)).transpose()?;
        require!(
            self.integer(layout).is_ok() && self.module[self.value(layout)?].def.is_constant(),
            "its layout must be a constant"
        );
        self.integer(layout + 1).and(self.access_operands(1, layout + 2))
    }
}
