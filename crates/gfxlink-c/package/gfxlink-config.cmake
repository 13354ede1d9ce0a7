# find_package(gfxlink) gives gfxlink::gfxlink, the shared library, and gfxlink::static.

if(NOT TARGET gfxlink::gfxlink)
  get_filename_component(_gfxlink_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

  add_library(gfxlink::gfxlink SHARED IMPORTED)
  set_target_properties(gfxlink::gfxlink PROPERTIES
    IMPORTED_LOCATION "${_gfxlink_prefix}/lib/libgfxlink.so.0"
    IMPORTED_SONAME libgfxlink.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_gfxlink_prefix}/include")

  add_library(gfxlink::static STATIC IMPORTED)
  set_target_properties(gfxlink::static PROPERTIES
    IMPORTED_LOCATION "${_gfxlink_prefix}/lib/libgfxlink.a"
    INTERFACE_LINK_LIBRARIES "pthread;dl;m"
    INTERFACE_INCLUDE_DIRECTORIES "${_gfxlink_prefix}/include")

  unset(_gfxlink_prefix)
endif()
