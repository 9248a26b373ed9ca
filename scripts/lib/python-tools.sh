# shellcheck shell=bash disable=SC2154  # common.sh sets prefix

# python_tools NAME REQUIREMENT...: installs them into the virtual environment $prefix/NAME.
python_tools() {
  local folder=$prefix/$1
  shift
  [[ $(cat "$folder/installed" 2>/dev/null) != "$*" ]] || return 0
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  say "Installing Python packages into $folder: $*"
  python3 -m venv --clear "$folder" || return
  "$folder/bin/python" -m pip install --quiet "$@" || return
  echo "$*" >"$folder/installed"
}
