//! `Debug` for the public types that hold closures, records or secrets.

/// Implements `Debug` so that it gives only the type's name, and puts no bound on its parameters.
#[doc(hidden)]
#[macro_export]
macro_rules! opaque_debug {
    ($name:ident $(<$($type:ident),*>)?) => {
        $crate::opaque_debug!(@impl [$($($type),*)?] $name [$($($type),*)?]);
    };
    ($name:ident <'_ $(, $type:ident $(: $bound:ident)?)*>) => {
        $crate::opaque_debug!(@impl [$($type $(: $bound)?),*] $name ['_ $(, $type)*]);
    };
    (@impl [$($parameters:tt)*] $name:ident [$($arguments:tt)*]) => {
        impl<$($parameters)*> std::fmt::Debug for $name<$($arguments)*> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}
