//! Counts what this process holds, so that the host can tell whether the plug-in leaks.

use anyhow::{Result, ensure};

/// The allocator and the drivers keep some freed memory, so this much growth is no leak.
const SPARE_MIB: usize = 16;

#[derive(Debug, Clone, Copy)]
pub struct Holdings {
    threads: usize,
    /// File descriptors on Linux. On Windows, the handles of files, events, threads and the like.
    handles: usize,
    resident_mib: usize,
}

impl Holdings {
    pub fn now() -> Result<Self> {
        Ok(Self {
            threads: system::threads()?,
            handles: system::handles()?,
            resident_mib: system::resident_bytes()? >> 20,
        })
    }

    /// Fails with the names of all that has grown.
    pub fn ensure_no_growth_since(self, before: Self) -> Result<()> {
        let mut leaks = Vec::new();
        if self.threads > before.threads {
            leaks.push("threads");
        }
        if self.handles > before.handles {
            leaks.push("handles");
        }
        if self.resident_mib > before.resident_mib + SPARE_MIB {
            leaks.push("memory");
        }
        ensure!(leaks.is_empty(), "leaked {}: {before:?} grew to {self:?}", leaks.join(", "));
        Ok(())
    }
}

#[cfg(unix)]
mod system {
    use anyhow::{Context, Result};
    use std::fs;

    pub fn threads() -> Result<usize> {
        Ok(fs::read_dir("/proc/self/task")?.count())
    }

    pub fn handles() -> Result<usize> {
        Ok(fs::read_dir("/proc/self/fd")?.count())
    }

    pub fn resident_bytes() -> Result<usize> {
        let status = fs::read_to_string("/proc/self/status")?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
        let kib = line.context("/proc gives no resident size")?.trim_end_matches("kB").trim();
        Ok(kib.parse::<usize>()? << 10)
    }
}

/// Wine lets a program open /proc/self, but that is then the server which all programs share.
#[cfg(windows)]
mod system {
    use anyhow::Result;
    use windows::{
        Win32::{
            Foundation::{GetHandleInformation, HANDLE},
            System::{
                Diagnostics::ToolHelp::{
                    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First,
                    Thread32Next,
                },
                ProcessStatus::{GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS},
                Threading::GetCurrentProcess,
            },
        },
        core::Owned,
    };

    pub fn threads() -> Result<usize> {
        let mut thread =
            THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
        let mut count = 0;
        // SAFETY: the snapshot is ours to close, and each answer goes to a local.
        unsafe {
            // It lists the threads of every process.
            let snapshot = Owned::new(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0)?);
            Thread32First(*snapshot, &mut thread)?;
            loop {
                if thread.th32OwnerProcessID == std::process::id() {
                    count += 1;
                }
                if Thread32Next(*snapshot, &mut thread).is_err() {
                    return Ok(count);
                }
            }
        }
    }

    /// Wine's `GetProcessHandleCount` always gives 0, so this tries each value in turn. Handles are
    /// small multiples of four, and a process as small as this one stays far below the limit.
    pub fn handles() -> Result<usize> {
        const LIMIT: usize = 4 * 8192;
        // SAFETY: the call only asks, and fails for a value that is no handle.
        let is_open =
            |value: &usize| unsafe { GetHandleInformation(HANDLE(*value as _), &mut 0) }.is_ok();
        Ok((4..LIMIT).step_by(4).filter(is_open).count())
    }

    pub fn resident_bytes() -> Result<usize> {
        let mut counters = PROCESS_MEMORY_COUNTERS::default();
        let size = size_of_val(&counters) as u32;
        // SAFETY: the answer goes to a local of that size.
        unsafe { GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, size) }?;
        Ok(counters.WorkingSetSize)
    }
}
