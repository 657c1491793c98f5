//! A bare Win32 window, as an existing Windows tool has.

#![cfg(windows)]

use windows::{
    Win32::{Foundation::*, UI::WindowsAndMessaging::*},
    core::{HSTRING, Result, w},
};

unsafe extern "system" fn procedure(
    window: HWND,
    message: u32,
    first: WPARAM,
    second: LPARAM,
) -> LRESULT {
    // SAFETY: Windows calls this with a live window.
    unsafe {
        if message == WM_CLOSE {
            PostQuitMessage(0);
            return LRESULT(0);
        }
        DefWindowProcW(window, message, first, second)
    }
}

/// Opens a window whose inside has this size. It lasts until the process ends.
pub fn open(title: &str, [width, height]: [u32; 2]) -> Result<HWND> {
    let class = WNDCLASSW {
        style: CS_OWNDC,
        lpfnWndProc: Some(procedure),
        lpszClassName: w!("gl-cuda"),
        ..Default::default()
    };
    let style = WS_CAPTION | WS_SYSMENU | WS_VISIBLE;
    let mut outside = RECT { right: width as i32, bottom: height as i32, ..Default::default() };
    // SAFETY: the pointers are to locals, and the class has a procedure.
    unsafe {
        RegisterClassW(&class);
        AdjustWindowRect(&mut outside, style, false)?;
        let (width, height) = (outside.right - outside.left, outside.bottom - outside.top);
        CreateWindowExW(
            Default::default(),
            class.lpszClassName,
            &HSTRING::from(title),
            style,
            50,
            50,
            width,
            height,
            None,
            None,
            None,
            None,
        )
    }
}

/// Handles the waiting messages, and returns whether the window is still wanted.
pub fn is_open() -> bool {
    let mut message = MSG::default();
    // SAFETY: the pointer is to a local.
    unsafe {
        while PeekMessageW(&mut message, None, 0, 0, PM_REMOVE).as_bool()
            && message.message != WM_QUIT
        {
            DispatchMessageW(&message);
        }
    }
    message.message != WM_QUIT
}
