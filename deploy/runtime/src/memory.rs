//! The allocator of both services. Unlike the system's, it keeps like-sized blocks together and gives freed ones back.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Gives the system what this thread and those that have ended no longer use. Call it after bulk work.
pub fn release() {
    mimalloc::collect(true);
}
