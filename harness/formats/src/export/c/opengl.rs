//! The tables of a program for OpenGL.

use super::{
    Tables,
    syntax::{list, rows, string},
};
use crate::export::forecast::{Forecast, RunForecast};
use anyhow::anyhow;
use assay_oracle::needs::opengl::{self, Attachment, Block, Drawing, Gl, Input, Launch, Need};
use std::collections::BTreeSet;

pub(super) fn extensions(forecast: &Forecast) -> String {
    let all = BTreeSet::from_iter(forecast.modules.iter().flat_map(|it| opengl::extensions(it)));
    format!("static const char *const extensions[] = {};\n", rows(all.into_iter().map(string)))
}

impl Tables<'_> {
    /// Adds the run's modules, in OpenGL's dialect, and gives its table.
    pub(super) fn launch(&mut self, foreseen: &RunForecast) -> anyhow::Result<String> {
        let launch = Launch::of_case(self.forecast.case, foreseen.run)
            .map_err(|lack| anyhow!("no driver can be given {lack}"))?;
        let mut shaders = Vec::new();
        for shader in &launch.shaders {
            let name = format!("step_{}_{:?}", foreseen.step, shader.kind).to_lowercase();
            self.add_module(&name, &shader.words)?;
            let constants =
                shader.constants.iter().map(|(id, bits)| format!("{{{id}, 4, {bits:#x}}}"));
            let (entry, constants) = (string(&shader.entry), list("struct constant", constants));
            shaders
                .push(format!("{{{}, {name}, sizeof {name}, {entry}, {constants}}}", shader.kind));
        }
        let blocks =
            launch.blocks.iter().map(|it @ Block { target, slot, buffer, offset, size }| {
                format!("{{{target}, {slot}, {buffer}, {offset}, {size}, {}}}", it.alignment())
            });
        let need = |Need { limit, count }: &Need| format!("{{{limit}, \"{limit}\", {count}}}");
        let mut members = vec![
            list("struct shader", shaders),
            list("struct block", blocks),
            list("struct need", launch.needs.iter().map(need)),
            format!(
                ".groups = {}, .local = {}",
                braced(&foreseen.run.groups()),
                braced(&foreseen.local)
            ),
        ];
        members.extend(launch.drawing.iter().flat_map(drawing_members));
        Ok(format!("&(const struct dispatch){}", rows(members)))
    }
}

fn braced(numbers: &[impl std::fmt::Debug]) -> String {
    format!("{{{}}}", Vec::from_iter(numbers.iter().map(|it| format!("{it:?}"))).join(", "))
}

fn drawing_members(drawing: &Drawing) -> Vec<String> {
    let Drawing { mode, provoking, clamps_depth, vertices, .. } = drawing;
    let attachment = |Attachment { location, image, internal_format, format, ty }: &Attachment| {
        let point = location
            .map_or(Gl::DEPTH_ATTACHMENT.to_string(), |it| format!("GL_COLOR_ATTACHMENT0 + {it}"));
        format!("{{{point}, {}, {internal_format}, {format}, {ty}}}", image.buffer)
    };
    let attribute = |Input { attribute: it, components, ty, is_integer, is_normalised }: &Input| {
        let place = format!("{}, {}, {}, {}", it.location, it.buffer, it.offset, it.stride);
        format!(
            "{{{place}, {components}, {ty}, {is_integer}, {is_normalised}, {}}}",
            it.per_instance
        )
    };
    let mut members = vec![
        format!(".frame = {}, .viewport = {}", braced(&drawing.frame), braced(&drawing.viewport)),
        format!(".depth_range = {}, .clamps_depth = {clamps_depth}", braced(&drawing.depth_range)),
        format!(
            ".attachment_count = {}",
            list("struct attachment", drawing.attachments.iter().map(attachment))
        ),
        format!(
            ".attribute_count = {}",
            list("struct attribute", drawing.inputs.iter().map(attribute))
        ),
        format!(".mode = {mode}, .provoking = {provoking}"),
        format!(".first = {}, .count = {}", vertices.first, vertices.count),
        format!(
            ".first_instance = {}, .instances = {}",
            vertices.first_instance, vertices.instances
        ),
    ];
    members.extend(drawing.patch_vertices.map(|count| format!(".patch_vertices = {count}")));
    members.extend(
        drawing
            .depth_test
            .map(|(test, writes)| format!(".depth_test = {test}, .writes_depth = {writes}")),
    );
    members.extend(vertices.indices.zip(drawing.index_type).map(|(indices, ty)| {
        let (buffer, offset) = (indices.buffer, drawing.index_offset());
        format!(".index_type = {ty}, .index_buffer = {buffer}, .index_offset = {offset}")
    }));
    members
}
