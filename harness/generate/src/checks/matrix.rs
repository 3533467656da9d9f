//! Cooperative matrices. Which lane holds which element is open, so they are compared only once stored.

use crate::{
    config::matrix as config,
    dice::Dice,
    expression::require,
    interface::{Role, Slot},
    program::Generator,
    shape::Shape,
    values::Domain,
};
use assay_ir::{
    Build, Class, Inst, Length, MatrixShape, Op, ScalarType, Type, TypeId, ValueId,
    spirv::{BuiltIn, CooperativeMatrixOperands, CooperativeMatrixUse, Scope, StorageClass},
};
use assay_oracle::usage::{Usage, is_typeless, signless};

const FLOAT_OPS: &[Op] =
    &[Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::FNegate, Op::MatrixTimesScalar];
const INTEGER_OPS: &[Op] = &[Op::IAdd, Op::ISub, Op::IMul, Op::SNegate, Op::MatrixTimesScalar];

/// The type of a cooperative matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Tile {
    scalar: ScalarType,
    rows: u32,
    columns: u32,
    usage: CooperativeMatrixUse,
}

/// How a matrix lies in a buffer.
struct Storage {
    /// The operands of a load or store: the layout and the stride.
    operands: [ValueId; 2],
    /// The elements of one matrix, padding included.
    length: u32,
}

/// Whether an operation on scalars also works on each element of a matrix.
pub fn takes_matrices(op: Op) -> bool {
    use Op::*;
    let converts = matches!(
        op,
        FConvert
            | SConvert
            | UConvert
            | ConvertFToS
            | ConvertFToU
            | ConvertSToF
            | ConvertUToF
            | Bitcast
    );
    converts || FLOAT_OPS.contains(&op) || INTEGER_OPS.contains(&op)
}

/// A, B, C and the result of a multiply-add.
fn tiles(shape: MatrixShape) -> [Tile; 4] {
    use CooperativeMatrixUse::*;
    let MatrixShape { m, n, k, .. } = shape;
    let tile = |scalar, rows, columns, usage| Tile { scalar, rows, columns, usage };
    [
        tile(shape.a, m, k, MatrixAKHR),
        tile(shape.b, k, n, MatrixBKHR),
        tile(shape.c, m, n, MatrixAccumulatorKHR),
        tile(shape.result, m, n, MatrixAccumulatorKHR),
    ]
}

impl Generator<'_> {
    pub(super) fn matrix_check(&mut self) -> Option<String> {
        let usable = |shape| tiles(shape).iter().all(|tile| self.support.has_type(tile.scalar));
        let shapes: Vec<_> =
            self.support.features.matrices.iter().copied().filter(|&shape| usable(shape)).collect();
        let aimed = self.swarm.focus.map(|lead| lead.usage).filter(|usage| !is_typeless(usage.op));
        let suits = |tile: Tile| aimed.is_none_or(|usage| usage.ty == signless(tile.scalar));
        let shape = self.dice.pick_where(&shapes, |shape| tiles(shape).into_iter().any(suits))?;
        let tile = self.dice.pick_where(&tiles(shape), suits)?;
        let source = aimed.and_then(Usage::source);
        let (what, tile, value) = match self.dice.below(4) {
            0 => ("elementwise", tile, self.elementwise(tile)?),
            1 => ("multiply-add", tiles(shape)[3], self.multiply_add(shape)?),
            2 => ("call", tile, self.through_call(tile)),
            _ => {
                let all: Vec<_> = shapes.into_iter().flat_map(tiles).collect();
                let from = self.dice.pick_where(&all, |from| {
                    from != tile
                        && Tile { scalar: tile.scalar, ..from } == tile
                        && source.is_none_or(|source| source == signless(from.scalar))
                })?;
                ("conversion", tile, self.convert_tile(from, tile)?)
            }
        };
        self.store_tile(tile, value);
        if self.swarm.aimed_use(Op::CooperativeMatrixLengthKHR).is_some()
            || self.dice.chance(config::LENGTH)
        {
            let (word, ty) = (self.ty(Shape::U32), self.tile_type(tile));
            let length = self.typed_inst(word, Inst::new(Op::CooperativeMatrixLengthKHR, &[]), ty);
            self.output(length);
        }
        Some(format!("{what} {}", tile.scalar))
    }

    fn tile_type(&mut self, tile: Tile) -> TypeId {
        self.module.types.intern(Type::CooperativeMatrix {
            component: tile.scalar,
            scope: Scope::Subgroup,
            rows: Length::Fixed(tile.rows.into()),
            columns: Length::Fixed(tile.columns.into()),
            usage: tile.usage,
        })
    }

    fn storage(&mut self, tile: Tile) -> Storage {
        let by_columns = self.dice.coin();
        let (lines, line) =
            if by_columns { (tile.columns, tile.rows) } else { (tile.rows, tile.columns) };
        let stride = line * (1 + u32::from(self.dice.chance(config::PADDED)));
        Storage {
            operands: [self.word(by_columns.into()), self.word(stride)],
            length: lines * stride,
        }
    }

    /// Room for matrices. Vulkan wants their lines aligned to their length, up to 16 bytes.
    fn reserve_tiles(&mut self, role: Role, tile: Tile, lengths: &[u32]) -> Slot {
        let shape = Shape::scalar(tile.scalar);
        let (mut extent, element) =
            (self.extent(StorageClass::StorageBuffer, shape, lengths), self.ty(shape));
        extent.alignment = 16;
        self.reserve_extent(role, extent, element)
    }

    fn load_tile(&mut self, tile: Tile, domain: Domain) -> ValueId {
        let (shape, ty) = (Shape::scalar(tile.scalar), self.tile_type(tile));
        if self.dice.chance(config::PADDED) {
            let fill = self.draw_uniform(shape, domain);
            return self.inst(ty, Op::CompositeConstruct, &[fill], &[]);
        }
        let Storage { operands: [layout, stride], length } = self.storage(tile);
        let (slot, bits) = (
            self.reserve_tiles(Role::Inputs, tile, &[length]),
            self.draw_bits(shape, domain, length),
        );
        self.fill(slot, shape, &bits);
        let zero = self.word(0);
        let first = self.pointer(slot.place, &[zero]);
        self.inst(ty, Op::CooperativeMatrixLoadKHR, &[first, layout, stride], &[])
    }

    /// Each subgroup stores its own copy.
    fn store_tile(&mut self, tile: Tile, value: ValueId) {
        self.record_lanes();
        let Storage { operands: [layout, stride], length } = self.storage(tile);
        let subgroups = self.grid.workgroup().div_ceil(self.grid.least_subgroup);
        let slot = self.reserve_tiles(Role::Outputs, tile, &[subgroups, length]);
        self.interface.written.push(slot.region);
        let path = [self.built_in(BuiltIn::SubgroupId), self.word(0)];
        let first = self.pointer(slot.place, &path);
        self.effect(Op::CooperativeMatrixStoreKHR, &[first, value, layout, stride], &[]);
    }

    fn elementwise(&mut self, tile: Tile) -> Option<ValueId> {
        use Op::*;
        let shape = Shape::scalar(tile.scalar);
        require(!shape.is_narrow_float())?;
        let (ops, domain) = match shape.class() {
            Class::Float => (FLOAT_OPS, Domain::Tame),
            _ => (INTEGER_OPS, Domain::Any),
        };
        let op = self.swarm.aimed_among(ops).unwrap_or_else(|| self.dice.pick(ops));
        let mut args = vec![self.load_tile(tile, domain)];
        match op {
            FNegate | SNegate => {}
            MatrixTimesScalar => args.push(self.draw_uniform(shape, domain)),
            _ => args.push(self.load_tile(tile, domain)),
        }
        Some(self.inst(self.module[args[0]].ty, op, &args, &[]))
    }

    fn multiply_add(&mut self, shape: MatrixShape) -> Option<ValueId> {
        use CooperativeMatrixOperands as Flag;
        let floats = shape.result.class() == Class::Float;
        let is_aimed_at = self.swarm.aimed_use(Op::CooperativeMatrixMulAddKHR).is_some();
        require(!floats || is_aimed_at || self.dice.chance(config::FLOAT_PRODUCT))?;
        let tiles = tiles(shape);
        let signs = [
            Flag::MATRIX_A_SIGNED_COMPONENTS_KHR,
            Flag::MATRIX_B_SIGNED_COMPONENTS_KHR,
            Flag::MATRIX_C_SIGNED_COMPONENTS_KHR,
            Flag::MATRIX_RESULT_SIGNED_COMPONENTS_KHR,
        ];
        let signed =
            tiles.iter().zip(signs).filter(|(tile, _)| Shape::scalar(tile.scalar).is_signed());
        let mut flags: Flag = signed.map(|(_, flag)| flag).collect();
        flags.set(Flag::SATURATING_ACCUMULATION_KHR, shape.saturating);
        let domain = if floats { Domain::Whole } else { Domain::Any };
        let args = [0, 1, 2].map(|index| self.load_tile(tiles[index], domain));
        let ty = self.tile_type(tiles[3]);
        let flags = (!flags.is_empty()).then_some(flags.bits());
        Some(self.inst(ty, Op::CooperativeMatrixMulAddKHR, &args, flags.as_slice()))
    }

    /// The opcode's signedness is drawn apart from the type's.
    fn convert_tile(&mut self, from: Tile, to: Tile) -> Option<ValueId> {
        use Op::*;
        let (unsigned, target) =
            (!Shape::scalar(to.scalar).is_signed() && self.dice.coin(), Shape::scalar(to.scalar));
        let (op, domain) = match (from.scalar.class(), target.format()) {
            (Class::Float, Some(format)) => (FConvert, Domain::ToFloat(format)),
            (Class::Float, None) if unsigned => (ConvertFToU, Domain::Tame),
            (Class::Float, None) => (ConvertFToS, Domain::Whole),
            (_, Some(format)) => {
                let op = if unsigned { ConvertUToF } else { ConvertSToF };
                (op, if from.scalar.bits() == 8 { Domain::Any } else { Domain::ToFloat(format) })
            }
            _ if from.scalar.bits() == to.scalar.bits() => (Bitcast, Domain::Any),
            _ => (if unsigned { UConvert } else { SConvert }, Domain::Any),
        };
        let (value, ty) = (self.load_tile(from, domain), self.tile_type(to));
        self.support.offers(op).then(|| self.inst(ty, op, &[value], &[]))
    }

    /// Passes matrices by value and by pointer to a function that writes through the pointer.
    fn through_call(&mut self, tile: Tile) -> ValueId {
        let [first, second] = [(); 2].map(|()| self.load_tile(tile, Domain::Any));
        let variable = self.variable(StorageClass::Function, self.module[first].ty, None);
        self.store(variable, first);
        let args = [variable, self.load(variable), second];
        let returned = self.outline(&args, |g, args| {
            g.store(args[0], args[2]);
            Some(args[1])
        });
        let condition = self.draw_uniform(Shape::BOOL, Domain::Any);
        self.either(condition, returned, |g| g.load(variable))
    }
}
