# What MinGW needs beyond other systems. Its programs take their runtime along, and so need no DLL of the compiler's.
add_compile_options(-Wa,-mbig-obj)
add_compile_definitions(NOMINMAX)
add_link_options(-static)
