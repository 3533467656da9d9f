//! A physical device's limits on draws.

use super::survey::Survey;
use crate::worker::DriverJob;
use assay_ir::{Draw, Primitives, Topology, Vertices, spirv::ExecutionModel};
use assay_oracle::needs::admit::{self, Lack, Plan, require};

fn at_most(count: u32, most: u32, what: &str) -> Result<(), Lack> {
    require(count <= most, || format!("{count} {what}"))
}

fn fits(sides: [u32; 3], most: [u32; 3], most_in_all: u32) -> bool {
    sides.iter().zip(most).all(|(&side, most)| side <= most)
        && admit::invocations(sides) <= most_in_all.into()
}

impl Survey {
    /// A dispatch passes.
    pub(super) fn admit_draw(&self, job: &DriverJob) -> Result<(), Lack> {
        let Some(draw) = job.run.draw() else { return Ok(()) };
        self.admit_frame(draw)?;
        job.shaders.iter().try_for_each(|shader| self.admit_stage(&shader.plan))?;
        match &draw.primitives {
            Primitives::Vertices(vertices) => self.admit_vertices(vertices),
            &Primitives::Mesh(groups) => {
                let limits = &self.mesh_limits;
                let (most, most_in_all) = match job.shaders[0].plan.model {
                    ExecutionModel::TaskEXT => {
                        (limits.max_task_work_group_count, limits.max_task_work_group_total_count)
                    }
                    _ => (limits.max_mesh_work_group_count, limits.max_mesh_work_group_total_count),
                };
                require(fits(groups, most, most_in_all), || {
                    format!("a draw of {groups:?} workgroups")
                })
            }
            _ => Err("primitives of this kind".into()),
        }
    }

    fn admit_frame(&self, draw: &Draw) -> Result<(), Lack> {
        let (limits, [width, height]) = (&self.limits, draw.frame);
        require(
            width <= limits.max_framebuffer_width && height <= limits.max_framebuffer_height,
            || format!("a frame of {width} by {height} pixels"),
        )?;
        let [least, most] = limits.viewport_bounds_range;
        let is_inside = |axis: usize| {
            let (start, length) = (draw.viewport.origin[axis], draw.viewport.size[axis]);
            length.abs() <= limits.max_viewport_dimensions[axis] as f32
                && [start, start + length].iter().all(|end| (least..=most).contains(end))
        };
        require(is_inside(0) && is_inside(1), || "a viewport this large or this far out".into())?;
        draw.colours.iter().try_for_each(|colour| {
            require(colour.location < limits.max_color_attachments, || {
                format!("a colour attachment at location {}", colour.location)
            })
        })
    }

    fn admit_vertices(&self, vertices: &Vertices) -> Result<(), Lack> {
        let limits = &self.limits;
        if let Topology::Patches(points) = vertices.topology {
            at_most(points, limits.max_tessellation_patch_size, "control points in a patch")?;
        }
        let count = vertices.attributes.len() as u32;
        at_most(count, limits.max_vertex_input_bindings, "vertex attributes")?;
        vertices.attributes.iter().try_for_each(|attribute| {
            require(attribute.location < limits.max_vertex_input_attributes, || {
                format!("a vertex attribute at location {}", attribute.location)
            })?;
            at_most(
                attribute.stride,
                limits.max_vertex_input_binding_stride,
                "bytes between vertices",
            )
        })
    }

    fn admit_stage(&self, plan: &Plan) -> Result<(), Lack> {
        use ExecutionModel::*;
        let (limits, mesh, shape) = (&self.limits, &self.mesh_limits, plan.shape);
        let [inputs, outputs] = match plan.model {
            Vertex => [
                limits.max_vertex_input_attributes.saturating_mul(4),
                limits.max_vertex_output_components,
            ],
            TessellationControl => [
                limits.max_tessellation_control_per_vertex_input_components,
                limits.max_tessellation_control_per_vertex_output_components,
            ],
            TessellationEvaluation => [
                limits.max_tessellation_evaluation_input_components,
                limits.max_tessellation_evaluation_output_components,
            ],
            Geometry => {
                [limits.max_geometry_input_components, limits.max_geometry_output_components]
            }
            Fragment => [
                limits.max_fragment_input_components,
                limits.max_fragment_output_attachments.saturating_mul(4),
            ],
            _ => [0, mesh.max_mesh_output_components],
        };
        at_most(shape.input_locations, inputs / 4, "locations of inputs in one stage")?;
        at_most(shape.output_locations, outputs / 4, "locations of outputs in one stage")?;
        let (vertices, workgroup) = match plan.model {
            TessellationControl => (limits.max_tessellation_patch_size, None),
            Geometry => {
                let components = shape
                    .vertices
                    .saturating_mul(shape.output_locations.saturating_add(1))
                    .saturating_mul(4);
                at_most(
                    components,
                    limits.max_geometry_total_output_components,
                    "components from a geometry shader",
                )?;
                (limits.max_geometry_output_vertices, None)
            }
            TaskEXT => {
                (0, Some((mesh.max_task_work_group_size, mesh.max_task_work_group_invocations)))
            }
            MeshEXT => (
                mesh.max_mesh_output_vertices,
                Some((mesh.max_mesh_work_group_size, mesh.max_mesh_work_group_invocations)),
            ),
            _ => (u32::MAX, None),
        };
        at_most(shape.vertices, vertices, "output vertices")?;
        at_most(shape.primitives, mesh.max_mesh_output_primitives, "output primitives")?;
        at_most(
            shape.invocations,
            limits.max_geometry_shader_invocations,
            "invocations for each primitive",
        )?;
        workgroup.zip(plan.local).map_or(Ok(()), |((most, most_in_all), local)| {
            require(fits(local, most, most_in_all), || {
                format!("a workgroup of {local:?} in a draw")
            })
        })
    }
}
