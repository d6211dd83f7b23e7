# The C interface as WebAssembly. One module gets two loaders, whose files are in memory or on Node.js's disk.
set(functions
  buffer_data buffer_size check diff info list_rules options_new options_set options_set_check_progress
  options_set_check_runs options_set_executor options_set_progress options_set_rewriter options_set_should_cancel
  options_use_javascript_names reply_failure reply_model reply_output report_format simplify_to_file version)
list(TRANSFORM functions PREPEND _onnxtrim_)
list(JOIN functions , functions)

function(add_loader name)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE onnxtrim_c_objects onnxtrim_emscripten)
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME onnxtrim SUFFIX .mjs RUNTIME_OUTPUT_DIRECTORY ${name})
  target_link_options(${name} PRIVATE
    # From -O2 on, linking runs Binaryen, of which conda-forge's Emscripten comes with too old a version.
    -O1 -sASSERTIONS=0 -Wl,--compress-relocations,--strip-all
    # As deep as a native stack, and placed so that an overflow traps instead of overwriting data.
    -sSTACK_SIZE=8MB -Wl,--stack-first
    -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sALLOW_TABLE_GROWTH -sDYNAMIC_EXECUTION=0
    --no-entry -sAUTO_NATIVE_LIBRARIES=0 -sINCOMING_MODULE_JS_API=instantiateWasm
    -sEXPORTED_FUNCTIONS=_malloc,_free,${functions} -sEXPORTED_RUNTIME_METHODS=FS,HEAPU8,addFunction
    ${ARGN})
endfunction()

add_loader(memory -sENVIRONMENT=web,worker)
add_loader(disk -sENVIRONMENT=node -sNODERAWFS --js-library=${CMAKE_CURRENT_SOURCE_DIR}/disk-library.js)
set_target_properties(disk PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/disk-library.js)

write_notices(${CMAKE_CURRENT_BINARY_DIR}/THIRD_PARTY_NOTICES memory)

# The page offers the built-in targets.
file(GLOB targets CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/target/built_in/*.json)
list(TRANSFORM targets REPLACE ".*/(.*)\\.json" "\"\\1\"")
list(JOIN targets ", " targets)
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/targets.js "export const TARGETS = [${targets}];\n")

set(dist ${CMAKE_CURRENT_SOURCE_DIR}/dist)
add_custom_target(onnxtrim_js ALL
  COMMAND ${CMAKE_COMMAND} -E compare_files memory/onnxtrim.wasm disk/onnxtrim.wasm
  COMMAND ${CMAKE_COMMAND} -E make_directory ${dist}
  COMMAND ${CMAKE_COMMAND} -E copy_if_different memory/onnxtrim.wasm ${PROJECT_SOURCE_DIR}/LICENSE THIRD_PARTY_NOTICES
    targets.js ${dist}
  COMMAND ${CMAKE_COMMAND} -E copy_if_different memory/onnxtrim.mjs ${dist}/memory.js
  COMMAND ${CMAKE_COMMAND} -E copy_if_different disk/onnxtrim.mjs ${dist}/disk.js
  DEPENDS memory disk)
