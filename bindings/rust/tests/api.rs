use std::panic::{catch_unwind, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::Mutex;

use onnxtrim::{
    info, simplify, simplify_to_file, CallbackError, ElementType, ErrorKind, Executor, Format, Model, Options, Session,
    Tensor, Verdict,
};

const MODEL: &str = "tests/model.onnxtxt";

fn scratch(name: &str) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::remove_dir_all(&folder).ok();
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

fn holds(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}

/// A FunctionProto of one node, from x to y.
fn function(op_type: &str) -> Vec<u8> {
    let field = |number: u8, contents: &[u8]| [&[number << 3 | 2, contents.len() as u8], contents].concat();
    let node = [field(1, b"x"), field(2, b"y"), field(4, op_type.as_bytes())].concat();
    [field(1, b"my_rule"), field(4, b"x"), field(5, b"y"), field(7, &node)].concat()
}

type Answer = fn(&[(String, Tensor<'_>)]) -> Result<Tensor<'static>, CallbackError>;

/// Answers every model alike.
#[derive(Clone)]
struct Mock(Answer);

impl Executor for Mock {
    fn open(&self, _model: Model<'_>) -> Result<Box<dyn Session + '_>, CallbackError> {
        Ok(Box::new(self.clone()))
    }
}

impl Session for Mock {
    fn run(&mut self, inputs: &[(String, Tensor<'_>)]) -> Result<Vec<Vec<Tensor<'static>>>, CallbackError> {
        Ok(vec![vec![self.0(inputs)?]])
    }
}

fn floats(dims: &[i64], bytes: &[u8]) -> Result<Tensor<'static>, CallbackError> {
    Ok(Tensor { element_type: ElementType::F32, dims: dims.to_vec(), bytes: bytes.to_vec().into() })
}

#[test]
fn the_library_is_of_the_crates_version() {
    assert_eq!(onnxtrim::version(), env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_file_holds_the_same_bytes() {
    let output = scratch("same").join("small.onnx");
    let report = simplify_to_file(MODEL, &output, &Options::new()).unwrap();
    assert_eq!(std::fs::read(&output).unwrap(), *simplify(MODEL, &Options::new()).unwrap().model);
    assert_eq!(report.verdict(), None);
    assert!(report.to_string().contains(&report.table().unwrap()));
    assert!(report.html().unwrap().contains("model.onnxtxt"));
    assert!(onnxtrim::table(MODEL, &output, &Options::new()).unwrap().contains("Identity"));
}

#[test]
fn every_method_names_a_flag() {
    let folder = scratch("flags");
    let options = Options::new()
        .aggressive()
        .exact()
        .no_fused_ops()
        .skip_constant_folding()
        .inline_functions()
        .save_as_external_data()
        .annotate()
        .explain()
        .graph_diff()
        .skip_rule("drop_dropout")
        .enable_rule("drop_identity")
        .input_shape("x", &[7, -1])
        .tensor_size_threshold(1000)
        .profile(folder.join("trace.json"));
    let text = simplify_to_file(MODEL, folder.join("small.onnx"), &options).unwrap().to_string();
    assert!(text.contains("Nodes removed") && text.contains("InferShapes"), "{text}");
    assert!(folder.join("trace.json").exists());
    assert!(info(&folder.join("small.onnx"), &Options::new(), Format::Text).unwrap().contains("float[7, 2]"));
    assert!(holds(&simplify(MODEL, &Options::new().skip_all_rules()).unwrap().model, b"Identity"));
}

#[test]
fn errors_have_a_kind_and_name_the_cause() {
    for (path, options, kind, cause) in [
        ("missing.onnx", Options::new(), ErrorKind::Io, "missing.onnx"),
        ("zero\0byte", Options::new(), ErrorKind::InvalidOption, "zero byte"),
        ("Cargo.toml", Options::new(), ErrorKind::InvalidModel, "Cargo.toml"),
        (MODEL, Options::new().switch("--agressive"), ErrorKind::InvalidOption, "--aggressive"),
        (MODEL, Options::new().unused_output("z"), ErrorKind::InvalidOption, "'z'"),
        (MODEL, Options::new().function_rule([0xff], [0xff]), ErrorKind::InvalidOption, "FunctionProto"),
        (MODEL, Options::new().rewriter(|_| Err("a\0b".into())), ErrorKind::CallbackFailed, "a\\0b"),
    ] {
        let error = simplify(path, &options).unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_rule_and_a_rewriter_change_the_model() {
    let by_rule = simplify(MODEL, &Options::new().function_rule(function("Relu"), function("Tanh"))).unwrap().model;
    assert!(holds(&by_rule, b"Tanh") && !holds(&by_rule, b"Relu"));
    let rewriting = Options::new().rewriter(|model| Ok(holds(model, b"Relu").then(|| by_rule.to_vec())));
    assert_eq!(*simplify(MODEL, &rewriting).unwrap().model, *by_rule);
}

#[test]
fn progress_may_borrow() {
    let stages = Mutex::new(Vec::new());
    simplify(MODEL, &Options::new().on_progress(|stage| stages.lock().unwrap().push(stage.to_owned()))).unwrap();
    assert_eq!(*stages.lock().unwrap(), ["Reading", "Rewriting", "Writing"]);
}

#[test]
fn an_executor_folds_and_checks() {
    let executor = Mock(|inputs| match inputs {
        [] => floats(&[], &1234.5_f32.to_ne_bytes()),
        [(name, x)] if name == "x" && x.element_type == ElementType::F32 => floats(&x.dims, &x.bytes),
        _ => Err("other inputs".into()),
    });
    let small = simplify(MODEL, &Options::new().executor(executor).check_runs(2)).unwrap();
    assert!(holds(&small.model, &1234.5_f32.to_ne_bytes()) && !holds(&small.model, b"Det"));
    assert_eq!(small.report.verdict(), Some(Verdict::Passed));
}

#[test]
fn a_tensor_with_too_few_bytes_is_not_read() {
    let small = simplify(MODEL, &Options::new().executor(Mock(|_| floats(&[1 << 30], &[0]))).check_runs(1)).unwrap();
    assert!(holds(&small.model, b"Det"));
    assert_eq!(small.report.verdict(), Some(Verdict::Undecided));
    assert!(small.report.to_string().contains("1 bytes do not fit"));
}

#[test]
fn a_panic_reaches_the_caller_and_nothing_is_written() {
    let output = scratch("panic").join("small.onnx");
    for options in [
        Options::new().on_progress(|stage| assert!(stage != "Writing", "mine")),
        Options::new().cancel_when(|| panic!("mine")),
        Options::new().rewriter(|_| panic!("mine")),
        Options::new().executor(Mock(|_| panic!("mine"))),
    ] {
        let panic = catch_unwind(AssertUnwindSafe(|| simplify_to_file(MODEL, &output, &options))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"mine"));
        assert!(!output.exists());
    }
}

#[test]
fn threads_share_options() {
    let options = Options::new().set_dim("batch", 3);
    let [first, second] = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(|| simplify(MODEL, &options).unwrap())).map(|thread| thread.join().unwrap())
    });
    assert_eq!(*first.model, *second.model);
}

#[test]
fn an_image_input_changes_its_format() {
    let folder = scratch("image");
    let (model, result) = (folder.join("image.onnxtxt"), folder.join("result.onnx"));
    let graph = "g (float[1, 3, 8, 8] x) => (int64[1, 1, 8, 8] y) { y = ArgMax <axis = 1> (x) }";
    std::fs::write(&model, format!("<ir_version: 10, opset_import: [\"\" : 18]> {graph}")).unwrap();
    let image =
        Options::new().image_nhwc().image_uint8().image_bgr().image_mean(&[1.0, 2.0, 3.0]).image_scale(&[255.0]);
    simplify_to_file(&model, &result, &image.int32_io().dynamic_dim("x", 2, "height")).unwrap();
    let text = info(&result, &Options::new(), Format::Text).unwrap();
    assert!(text.contains("uint8[1, height, 8, 3]") && text.contains("int32["), "{text}");
}
