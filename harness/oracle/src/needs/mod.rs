//! What a module needs of a compiler, and the words in which each API offers it.

pub mod admit;
mod construct;
pub mod draws;
pub mod images;
pub mod offer;
pub mod opencl;
pub mod opengl;
pub mod vulkan;

pub use construct::construct_name;
