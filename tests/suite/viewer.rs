//! The viewer, run as a user runs it.

use gl_cuda_tests::{
    Result, Test, bare,
    programs::{self, exit_code_with_closed_pipe, fails, has_tool, headless, succeeds, windowed},
    simulator, skip,
};
use image::{DynamicImage, ImageBuffer, ImageEncoder, Rgba, RgbaImage, codecs::jpeg::JpegEncoder};
use std::{path::Path, process::Command};

pub const TESTS: &[Test] = &[
    bare!(every_filter_depth_and_transport_verifies),
    bare!(pictures_come_back_exactly),
    bare!(exif_rotation_is_applied),
    bare!(filters_give_the_specified_values),
    bare!(bad_input_gets_one_message_and_no_output),
    bare!(missing_driver_gets_one_message),
    bare!(closed_pipe_changes_no_outcome),
    bare!(only_a_window_starts_with_a_filter),
    bare!(window_verifies_on_glx_and_egl),
    bare!(window_follows_resizes_and_keys),
    bare!(window_verifies_on_wayland),
];

fn viewer() -> Result<Command> {
    let mut command = headless("viewer")?;
    command.arg("--headless");
    Ok(command)
}

/// What `file` gives after `filter`.
fn result_of(file: &Path, filter: &str) -> Result<RgbaImage> {
    let out = file.with_extension("out.png");
    succeeds(
        viewer()?
            .arg(file)
            .args(["--verify", "--frames", "4", "--filter", filter, "--out"])
            .arg(&out),
    )?;
    Ok(image::open(out)?.into_rgba8())
}

fn every_filter_depth_and_transport_verifies() -> Result<()> {
    for (filter, depth, transport) in [
        ("none", "1", "auto"),
        ("invert", "2", "staged"),
        ("blur", "3", "auto"),
        ("edges", "8", "auto"),
    ] {
        let arguments = [
            "--verify",
            "--size",
            "67x35",
            "--frames",
            "12",
            "--filter",
            filter,
            "--depth",
            depth,
            "--transport",
            transport,
        ];
        assert!(succeeds(viewer()?.args(arguments))?.contains("verified 12 frames"));
    }
    Ok(())
}

fn noise() -> DynamicImage {
    let mut random = fastrand::Rng::with_seed(1);
    DynamicImage::ImageRgba16(ImageBuffer::from_fn(37, 21, |_, _| {
        Rgba([(); 4].map(|()| random.u16(..)))
    }))
}

fn pictures_come_back_exactly() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let noise = noise();
    let kinds = [
        ("rgba16.png", noise.clone()),
        ("grey alpha ü.png", noise.to_luma_alpha8().into()),
        ("one.png", noise.crop_imm(0, 0, 1, 1).to_rgb8().into()),
        ("photo.jpg", noise.to_rgb8().into()),
    ];
    for (name, picture) in kinds {
        let file = folder.path().join(name);
        picture.save(&file)?;
        assert!(result_of(&file, "none")? == image::open(&file)?.into_rgba8(), "{name}");
    }
    Ok(())
}

fn exif_rotation_is_applied() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut jpeg = Vec::new();
    let mut encoder = JpegEncoder::new(&mut jpeg);
    // One entry: orientation 6, a quarter turn clockwise.
    encoder.set_exif_metadata(
        b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0".to_vec(),
    )?;
    noise().to_rgb8().write_with_encoder(encoder)?;
    // Cameras and editors do not always get the extension right.
    let file = folder.path().join("turned.png");
    std::fs::write(&file, &jpeg)?;
    assert!(result_of(&file, "none")? == image::load_from_memory(&jpeg)?.rotate90().into_rgba8());
    Ok(())
}

fn filters_give_the_specified_values() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("dot.png");
    RgbaImage::from_fn(3, 3, |x, y| {
        Rgba(if (x, y) == (0, 0) { [40, 8, 200, 0] } else { [0, 0, 0, 160] })
    })
    .save(&file)?;
    assert_eq!(result_of(&file, "invert")?[(0, 0)].0, [215, 247, 55, 0]);
    let blurred = result_of(&file, "blur")?;
    assert_eq!([blurred[(0, 0)].0, blurred[(1, 1)].0], [[23, 5, 113, 70], [3, 1, 13, 150]]);
    let edges = result_of(&file, "edges")?;
    assert_eq!([edges[(1, 1)].0, edges[(2, 2)].0], [[57, 11, 255, 160], [0, 0, 0, 160]]);
    Ok(())
}

fn bad_input_gets_one_message_and_no_output() -> Result<()> {
    let inputs = tempfile::tempdir()?;
    let outputs = tempfile::tempdir()?;
    let input = |name: &str| inputs.path().join(name);
    RgbaImage::new(20_000, 1).save(input("wide.png"))?;
    std::fs::write(input("text.png"), "no picture")?;
    for name in ["cut.png", "cut.jpg"] {
        noise().to_rgb8().save(input(name))?;
        let whole = std::fs::read(input(name))?;
        std::fs::write(input(name), &whole[..whole.len() * 2 / 3])?;
    }
    let run = || {
        viewer().map(|mut command| {
            (_ = command.arg("--out").arg(outputs.path().join("out.png")), command).1
        })
    };
    for (name, words) in [
        ("missing.png", "missing.png"),
        ("text.png", "PNG or JPEG"),
        ("cut.png", "cut.png"),
        ("cut.jpg", "cut.jpg"),
        ("wide.png", "20000x1"),
    ] {
        fails(run()?.arg(input(name)), words)?;
    }
    for size in ["0x5", "99999x1", "12", "axb"] {
        fails(run()?.args(["--size", size]), "1280x720")?;
    }
    fails(run()?.args(["--depth", "0"]), "--depth")?;
    fails(
        viewer()?.arg("--out").arg(outputs.path().join("no/such/folder.png")),
        "cannot be written",
    )?;
    if cfg!(unix) {
        fails(&mut headless("viewer")?, "no display")?;
    }
    assert_eq!(std::fs::read_dir(outputs.path())?.count(), 0);
    Ok(())
}

fn missing_driver_gets_one_message() -> Result<()> {
    let (name, value, words) = match simulator::is_loaded() {
        true => (if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" }, "", "no NVIDIA driver"),
        false => ("CUDA_VISIBLE_DEVICES", "-1", "sees no GPU"),
    };
    fails(viewer()?.env(name, value), words)?;
    fails(headless("doctor")?.env(name, value), words)
}

const ONE_SMALL_FRAME: [&str; 4] = ["--size", "160x120", "--frames", "1"];

fn closed_pipe_changes_no_outcome() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let out = folder.path().join("out.png");
    let mut good_run = viewer()?;
    good_run.args(ONE_SMALL_FRAME).arg("--verify").arg("--out").arg(&out);
    assert_eq!(exit_code_with_closed_pipe(&mut good_run)?, Some(0));
    assert_eq!(image::image_dimensions(out)?, (160, 120));

    let mut bad_run = viewer()?;
    bad_run.arg(folder.path().join("missing.png"));
    assert_eq!(exit_code_with_closed_pipe(&mut bad_run)?, Some(1));
    Ok(())
}

fn only_a_window_starts_with_a_filter() -> Result<()> {
    let without_window = succeeds(viewer()?.args(ONE_SMALL_FRAME))?;
    assert!(without_window.contains("| none |"), "{without_window}");
    let in_window = succeeds(windowed(programs::path("viewer")?)?.args(ONE_SMALL_FRAME))?;
    assert!(in_window.contains("| edges |"), "{in_window}");
    Ok(())
}

const IN_A_WINDOW: [&str; 7] =
    ["--verify", "--size", "160x120", "--frames", "20", "--filter", "blur"];

fn window_verifies_on_glx_and_egl() -> Result<()> {
    assert!(
        succeeds(windowed(programs::path("viewer")?)?.args(IN_A_WINDOW))?
            .contains("verified 20 frames")
    );
    // NVIDIA's EGL cannot draw on Xvfb.
    if simulator::is_loaded() {
        let output = succeeds(
            windowed(programs::path("viewer")?)?.args(IN_A_WINDOW).env("GL_CUDA_PREFER_EGL", "1"),
        )?;
        assert!(output.contains("verified 20 frames"));
    }
    Ok(())
}

fn window_follows_resizes_and_keys() -> Result<()> {
    if !has_tool("xdotool") || !has_tool("xvfb-run") {
        return skip("it needs xdotool and xvfb-run");
    }
    let script = r#"
        "$0" --verify --size 160x120 --filter none & viewer=$!
        shows() { timeout 30 xdotool search --sync --name "$1" || { kill $viewer; exit 1; }; }
        window=$(shows 160x120) || exit
        xdotool windowsize $window 201 99 mousemove --window $window 9 9 windowfocus $window sleep 0.5 key f key 1
        shows '201x99 . invert . depth 1 . [0-9.]* ms' && xdotool key q && wait $viewer"#;
    let output = succeeds(windowed("sh")?.args(["-c", script]).arg(programs::path("viewer")?))?;
    assert!(
        output.contains("201x99 | invert | depth 1") && output.contains("verified"),
        "{output}"
    );
    Ok(())
}

fn window_verifies_on_wayland() -> Result<()> {
    if !has_tool("weston") {
        return skip("it needs weston");
    }
    let folder = tempfile::tempdir()?;
    let mut weston = Command::new("weston");
    weston
        .args(["--backend=headless-backend.so", "--socket=test"])
        .env("XDG_RUNTIME_DIR", folder.path());
    let mut weston =
        weston.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn()?;
    for _ in (0..1000).take_while(|_| !folder.path().join("test").exists()) {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let output = succeeds(
        headless("viewer")?
            .args(IN_A_WINDOW)
            .env("XDG_RUNTIME_DIR", folder.path())
            .env("WAYLAND_DISPLAY", "test"),
    );
    weston.kill().and(weston.wait())?;
    assert!(output?.contains("verified 20 frames"));
    Ok(())
}
