//! Passes the library's log to a callback.

use crate::{
    arguments::{Choice, choose},
    border::{UserData, c_string, call, call_back},
    failure::Failure,
    status::glcuda_status,
};
use log::{Level, LevelFilter, Log, Metadata, Record};
use parking_lot::RwLock;
use std::{
    ffi::{c_char, c_void},
    mem::MaybeUninit,
    sync::LazyLock,
};

/// How grave a message is.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum glcuda_log_level {
    /// A failure that no call may get to report, such as a kernel's fault.
    GLCUDA_LOG_ERROR = 1,
    /// A slow fallback, or a failure while something was destroyed.
    GLCUDA_LOG_WARNING = 2,
    GLCUDA_LOG_INFO = 3,
    GLCUDA_LOG_DEBUG = 4,
}

impl Choice for glcuda_log_level {
    type Meaning = Level;
    const VALUES: &[(Self, Level)] = &[
        (Self::GLCUDA_LOG_ERROR, Level::Error),
        (Self::GLCUDA_LOG_WARNING, Level::Warn),
        (Self::GLCUDA_LOG_INFO, Level::Info),
        (Self::GLCUDA_LOG_DEBUG, Level::Debug),
    ];
}

/// Gets one message, which is valid until it returns. It can run on any thread, and on several at
/// once.
pub type glcuda_log_callback = Option<
    unsafe extern "C" fn(level: glcuda_log_level, message: *const c_char, user_data: *mut c_void),
>;

struct Logger(RwLock<Option<(glcuda_log_callback, UserData)>>);

static LOGGER: Logger = Logger(RwLock::new(None));
static IS_INSTALLED: LazyLock<bool> = LazyLock::new(|| log::set_logger(&LOGGER).is_ok());

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &Record) {
        // The lock is held through the callback, so that setting another one waits for it.
        let receiver = self.0.read();
        if let Some((Some(callback), user_data)) = *receiver {
            let level = glcuda_log_level::of(record.level().min(Level::Debug));
            let message = c_string(&record.args().to_string());
            // SAFETY: the callback and its data are valid until another is set.
            call_back(|| unsafe { callback(level, message.as_ptr(), user_data.get()) });
        }
    }

    fn flush(&self) {}
}

/// Sends the messages of `level`, and graver ones, to `callback`. Null stops them, and at first
/// there is none. Once this has returned, the callback before is no longer running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn glcuda_set_log_callback(
    level: MaybeUninit<glcuda_log_level>,
    callback: glcuda_log_callback,
    user_data: *mut c_void,
) -> glcuda_status {
    call(|| {
        let filter = match callback {
            Some(_) => choose(level)?.to_level_filter(),
            None => LevelFilter::Off,
        };
        if !*IS_INSTALLED {
            let message = "Rust code in this program has set a logger, which gets the messages";
            return Err(Failure::new(glcuda_status::GLCUDA_ERROR_SYSTEM, message));
        }
        let mut receiver = LOGGER.0.write();
        *receiver = Some((callback, UserData::new(user_data)));
        log::set_max_level(filter);
        Ok(())
    })
}
