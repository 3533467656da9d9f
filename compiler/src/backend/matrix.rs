//! Cooperative matrices. The elements are dealt out to the lanes in turn, row after row.

use super::{Backend, subgroup::SLOT};
use crate::{
    Error,
    alu::{FloatOp, Integer, IntegerOp},
    machine::{Action, Field, Operand},
    select::{Parts, Site},
    shapes::{length, scalar_of},
};
use assay_ir::{
    FloatFormat::F64,
    Op::*,
    ScalarType, Type, TypeId,
    spirv::{CooperativeMatrixLayout, CooperativeMatrixOperands as Flags, Scope},
};
use smallvec::smallvec;

/// The largest side of a matrix, which bounds the code of a product.
const LONGEST_SIDE: u64 = 64;

impl Backend<'_> {
    /// The rows and columns of a matrix that the lanes can share evenly.
    fn sides(&self, ty: TypeId) -> Result<[u64; 2], Error> {
        let module = self.unit.module;
        if let Type::CooperativeMatrix { scope: Scope::Subgroup, rows, columns, .. } =
            module.types[ty]
        {
            let sides = [rows, columns].map(|side| length(module, side));
            if sides.iter().all(|side| (1..=LONGEST_SIDE).contains(side))
                && (sides[0] * sides[1]).is_multiple_of(self.unit.geometry.width.into())
            {
                return Ok(sides);
            }
        }
        Err(Error::Unsupported("a cooperative matrix of this shape".into()))
    }

    /// The row and column of each of a lane's elements.
    fn cells(&self, [rows, columns]: [u64; 2]) -> impl Iterator<Item = [Operand; 2]> {
        let wide = self.unit.emitter.wide();
        (0..rows * columns).step_by(self.unit.geometry.width as usize).map(move |first| {
            let element = wide.add(self.ids.lane, first);
            [wide.div(element, columns), wide.rem(element, columns)]
        })
    }

    pub(super) fn matrix(&mut self, site: Site) -> Result<Parts, Error> {
        match site.op() {
            CooperativeMatrixLoadKHR => {
                let (places, field) = self.places(site, site.value.ty, 1)?;
                Ok(places.into_iter().map(|place| self.load_field(place, field)).collect())
            }
            CooperativeMatrixStoreKHR => {
                let (places, field) = self.places(site, site.module[site.inst.args[1]].ty, 2)?;
                for (place, &part) in places.into_iter().zip(&site.args[1]) {
                    site.emitter.effect(Action::Store(field), &[place, part]);
                }
                Ok(Parts::new())
            }
            CooperativeMatrixMulAddKHR => self.multiply_add(site),
            _ => {
                let ty = site.inst.type_operand.ok_or_else(|| site.unsupported())?;
                Ok(smallvec![(site.shapes.leaves(ty)? as u64).into()])
            }
        }
    }

    /// The address of each of a lane's elements. The stride follows the operand `layout`.
    fn places(&self, site: Site, ty: TypeId, layout: usize) -> Result<(Parts, Field), Error> {
        let Site { module, args, .. } = site;
        let wide = site.emitter.wide();
        let bytes = scalar_of(module, ty).bytes() as u64;
        let pointee = module.types.pointee(module[site.inst.args[0]].ty);
        let unit = pointee.map_or(bytes, |pointee| site.shapes.size(pointee));
        let stride = wide.mul(args.get(layout + 1).ok_or_else(|| site.unsupported())?[0], unit);
        let by_columns = args[layout][0] == (CooperativeMatrixLayout::ColumnMajorKHR as u64).into();
        let places = self.cells(self.sides(ty)?).map(|[row, column]| {
            let (line, along) = if by_columns { (column, row) } else { (row, column) };
            wide.mul_add(along, bytes, wide.mul_add(line, stride, args[0][0]))
        });
        Ok((places.collect(), Field { offset: 0, bytes: bytes as u8 }))
    }

    /// Both factors go through memory, widened to 64 bits, so that each lane can read its rows and columns.
    fn multiply_add(&mut self, site: Site) -> Result<Parts, Error> {
        let emitter = site.emitter;
        let (wide, doubles) = (emitter.wide(), emitter.doubles());
        let flags = Flags::from_bits_retain(site.inst.literals.first().copied().unwrap_or(0));
        let signs = [
            Flags::MATRIX_A_SIGNED_COMPONENTS_KHR,
            Flags::MATRIX_B_SIGNED_COMPONENTS_KHR,
            Flags::MATRIX_C_SIGNED_COMPONENTS_KHR,
        ];
        let widen = |index: usize, part| match site.scalar(index) {
            ScalarType::Float(format) => doubles.round(format, part),
            scalar => emitter.ints(Integer::new(scalar, flags.contains(signs[index]))).extend(part),
        };
        let [m, n] = self.sides(site.value.ty)?;
        let [_, k] = self.sides(site.module[site.inst.args[0]].ty)?;
        self.sides(site.module[site.inst.args[1]].ty)?;
        let slots = (m + n) * k;
        let all = self.exchange(slots * u64::from(self.unit.geometry.subgroups()));
        let a = self.slot(all, wide.mul(self.ids.subgroup, slots));
        let b = self.slot(a, (m * k).into());
        let nth = |index: u64| Field { offset: index * u64::from(SLOT.bytes), ..SLOT };
        for (index, first) in [a, b].into_iter().enumerate() {
            let own = self.slot(first, self.ids.lane);
            for (&part, at) in
                site.args[index].iter().zip((0..).step_by(self.unit.geometry.width as usize))
            {
                emitter.effect(Action::Store(nth(at)), &[own, widen(index, part)]);
            }
        }
        let cell = |([row, column], &addend): ([Operand; 2], _)| {
            let (row, column) = (self.slot(a, wide.mul(row, k)), self.slot(b, column));
            let pairs =
                (0..k).map(|i| (self.load_field(row, nth(i)), self.load_field(column, nth(i * n))));
            let addend = widen(2, addend);
            if let ScalarType::Float(format) = site.result_scalar() {
                let sum = pairs
                    .fold(addend, |sum, (x, y)| doubles.apply(FloatOp::MultiplyAdd, &[x, y, sum]));
                return site.floats(format).round(F64, sum);
            }
            let signed = flags.contains(Flags::MATRIX_RESULT_SIGNED_COMPONENTS_KHR);
            let ints = emitter.ints(Integer::new(site.result_scalar(), signed));
            let product = pairs.fold(Operand::ZERO, |sum, (x, y)| wide.mul_add(x, y, sum));
            let terms = [product, addend].map(|term| ints.truncate(term));
            match flags.contains(Flags::SATURATING_ACCUMULATION_KHR) {
                true => ints.apply(IntegerOp::AddSaturated, &terms),
                false => ints.add(terms[0], terms[1]),
            }
        };
        Ok(self.cells([m, n]).zip(&site.args[2]).map(cell).collect())
    }
}
