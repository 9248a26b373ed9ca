# shellcheck shell=bash disable=SC2034  # The scripts that source this use private_apt.
# Lets apt download packages of another Debian release or architecture, without root. The system's
# package sources, architectures and installed packages stay untouched.

readonly debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# Prints the address of the Debian mirror that the system uses.
debian_mirror() {
  # shellcheck disable=SC2016  # apt expands this, not the shell
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

# open_private_apt FOLDER RELEASE ARCHITECTURE [ADVICE]: reads that release's package list into the
# folder, and sets `private_apt` to the options with which apt uses it. ADVICE follows any error.
open_private_apt() {
  local folder=$1 release=$2 architecture=$3 mirror
  [[ -n $(debian_mirror) ]] || apt_refresh
  mirror=$(debian_mirror)
  [[ -n $mirror ]] || die 2 "this system has no Debian mirror; add one to apt's sources." "${@:4}"
  [[ -f $debian_keyring ]] || apt_install debian-archive-keyring
  private_apt=(-qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder/cache" -o Dir::State::status=/dev/null
    -o "APT::Architecture=$architecture" -o APT::Default-Release= -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$folder"/{lists,cache/archives}/partial
  echo "deb [arch=$architecture signed-by=$debian_keyring] $mirror $release main" >"$folder/sources.list"
  apt-get "${private_apt[@]}" --error-on=any update ||
    die 4 "apt cannot read Debian $release at $mirror; mend the cause above." "${@:4}"
}
