//! A process tree is a job object, which Windows ends when its last handle closes.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Command, ExitStatus};

use windows::Win32::Foundation::HANDLE;
use windows::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject, TerminateJobObject,
};
use windows::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, OpenProcess, PROCESS_SET_QUOTA, PROCESS_TERMINATE, TerminateProcess,
};

pub struct Tree(OwnedHandle);

/// Keeps Ctrl-C from the child, so that an interrupt is not taken for its crash.
pub fn prepare(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP.0);
}

fn raw(handle: &OwnedHandle) -> HANDLE {
    HANDLE(handle.as_raw_handle())
}

fn open(pid: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the handle is new, so nothing else owns it.
    unsafe {
        Ok(OwnedHandle::from_raw_handle(OpenProcess(PROCESS_SET_QUOTA | PROCESS_TERMINATE, false, pid)?.0))
    }
}

impl Tree {
    pub fn adopt(pid: u32) -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // The second flag keeps a crashed worker from waiting behind a dialog box.
        limits.BasicLimitInformation.LimitFlags =
            JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
        // SAFETY: the job's handle is new, and `limits` has the type and size that the class asks for.
        unsafe {
            let job = OwnedHandle::from_raw_handle(CreateJobObjectW(None, None)?.0);
            SetInformationJobObject(
                raw(&job),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            )?;
            // This fails for a child that has ended already.
            _ = AssignProcessToJobObject(raw(&job), raw(&open(pid)?));
            Ok(Self(job))
        }
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        _ = unsafe { TerminateJobObject(raw(&self.0), 1) };
    }
}

/// Ends one process of a tree.
pub fn kill_process(pid: u32) {
    if let Ok(process) = open(pid) {
        // SAFETY: the handle is open.
        _ = unsafe { TerminateProcess(raw(&process), 1) };
    }
}

pub fn signal(_: ExitStatus) -> Option<i32> {
    None
}

pub fn signal_name(_: i32) -> Option<&'static str> {
    None
}

/// Windows chooses libraries' addresses once at each boot.
pub fn with_fixed_addresses(command: &duct::Expression) -> duct::Expression {
    command.clone()
}
