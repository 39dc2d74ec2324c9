//! Keeps OpenSSL from freeing its state when the process exits.
//!
//! Clients close in the background, and one that is still closing then would crash the process. Only
//! OpenSSL's first caller can turn that clean-up off, and a program may use it before it runs a job. So
//! this runs before `main`. It sets nothing else, and reads no configuration.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

// This crate is what links the library.
use openssl_sys as _;

const OPENSSL_INIT_NO_ATEXIT: u64 = 0x0008_0000;

unsafe extern "C" {
    fn OPENSSL_init_crypto(options: u64, settings: *const c_void) -> c_int;
}

extern "C" fn skip_cleanup() {
    // SAFETY: the settings may be null, and the call needs nothing of Rust's runtime. If it fails, so
    // does the first client.
    unsafe { OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, std::ptr::null()) };
}

// SAFETY: the loader calls each function in this section once, and `skip_cleanup` takes no argument.
#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = skip_cleanup;
