# Joins the report's HTML, CSS and JavaScript, and the library that lays out its graphs, into one list of characters
# for src/inspect/page_template.cc.
set(ONNXTRIM_DAGRE_DIR "" CACHE PATH "A copy of @dagrejs/dagre, in place of the download")

# Puts dist/dagre.min.js and LICENSE into the folder.
function(download_dagre folder)
  find_program(ONNXTRIM_NPM NAMES npm.cmd npm)
  if(ONNXTRIM_NPM)
    execute_process(COMMAND ${ONNXTRIM_NPM} pack --silent --ignore-scripts @dagrejs/dagre@${pinned_dagre_version}
      WORKING_DIRECTORY ${folder} OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
    file(ARCHIVE_EXTRACT INPUT ${folder}/dagrejs-dagre-${pinned_dagre_version}.tgz DESTINATION ${folder}
      PATTERNS package/dist/dagre.min.js package/LICENSE)
    return()
  endif()
  foreach(path dist/dagre.min.js LICENSE)
    set(address ${pinned_dagre_repository}/raw/${pinned_dagre_tag}/${path})
    file(DOWNLOAD ${address} ${folder}/package/${path} STATUS status TLS_VERIFY ON)
    if(NOT status MATCHES "^0;")
      message(FATAL_ERROR "Cannot download ${address} (${status}). ONNXTRIM_DAGRE_DIR can name a copy.")
    endif()
  endforeach()
endfunction()

set(dagre ${ONNXTRIM_DAGRE_DIR})
if(NOT dagre)
  set(dagre_download ${ONNXTRIM_DOWNLOADS}/dagre-${pinned_dagre_version})
  set(dagre ${dagre_download}/package)
  # Builds share the folder, and one of them may have been stopped half way.
  file(LOCK ${dagre_download} DIRECTORY)
  if(NOT EXISTS ${dagre_download}/complete)
    download_dagre(${dagre_download})
  endif()
  file(SHA256 ${dagre}/dist/dagre.min.js dagre_sha256)
  if(NOT dagre_sha256 STREQUAL pinned_dagre_sha256)
    file(REMOVE ${dagre_download}/complete)
    message(FATAL_ERROR "${dagre}/dist/dagre.min.js does not have the hash that cmake/downloads.cmake pins.")
  endif()
  file(TOUCH ${dagre_download}/complete)
  file(LOCK ${dagre_download} DIRECTORY RELEASE)
endif()
add_pinned_notice(onnxtrim_core dagre ${dagre}/LICENSE)

set(page_folder ${PROJECT_SOURCE_DIR}/src/inspect/report)
file(READ ${page_folder}/page.html page)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_folder}/page.html)
# The page names each of its files in a comment.
string(REGEX MATCHALL "/\\* [a-z_]+\\.(css|js) \\*/" page_marks "${page}")
foreach(mark ${page_marks})
  string(REGEX MATCH "[a-z_]+\\.[a-z]+" name "${mark}")
  file(READ ${page_folder}/${name} part)
  string(REPLACE "${mark}" "${part}" page "${page}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_folder}/${name})
endforeach()

file(READ ${dagre}/LICENSE dagre_licence)
file(READ ${dagre}/dist/dagre.min.js dagre_script)
# Its last lines point to files that are not at hand.
string(REGEX REPLACE "\n/(\\*! For license|/# sourceMappingURL)[^\n]*" "" dagre_script "${dagre_script}")
string(REPLACE "/* dagre */" "/* dagre, with graphlib\n\n${dagre_licence}*/\n${dagre_script}" page "${page}")

string(HEX "${page}" page)
string(REGEX REPLACE "(..)" "'\\\\x\\1',\n" page "${page}")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/report_page.inc CONTENT "@page@" @ONLY)
