//! The readers, through their public interface.
