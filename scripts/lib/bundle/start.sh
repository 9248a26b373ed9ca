#!/bin/sh
# Starts @PROGRAM@ of this bundle, with the bundle's C library if the node's is too old for it.
top=$(command -p realpath -- "$0") || exit
top=${top%/*/*}
# @SETTINGS@
case $(LD_TRACE_LOADED_OBJECTS=1 "$top/@PROGRAM@" 2>&1) in
  *GLIBC_*)
    exec "$top/lib/libc/@LOADER@" --library-path "$top/lib/libc${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
      "$top/@PROGRAM@" "$@"
    ;;
esac
exec "$top/@PROGRAM@" "$@"
