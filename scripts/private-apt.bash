# For scripts that unpack Debian packages without installing them. It takes no root, and apt's own
# lists are left alone.

# private_apt FOLDER RELEASE ARCHITECTURE
# From here on, apt-get and apt-cache see only that release, as on a machine with nothing installed.
# Exits with 77 on a machine that is not Debian.
private_apt() {
    local folder=$1 release=$2 architecture=$3 label mirror
    unset APT_CONFIG
    mkdir -p "$folder"/{lists,archives}/partial
    for label in Debian: Debian-Security:-security; do
        # shellcheck disable=SC2016 # apt expands it
        mirror=$(apt-get indextargets --format '$(REPO_URI)' "Label: ${label%:*}" | sed -n 1p)
        [[ $mirror ]] || { echo "apt knows no ${label%:*} mirror; run apt-get update" >&2 && exit 77; }
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
            "$mirror $release${label#*:} main"
    done >"$folder/sources.list"
    cat >"$folder/apt.conf" <<END
Dir::Etc::SourceList "$folder/sources.list";
Dir::Etc::SourceParts "/dev/null";
Dir::State::Lists "$folder/lists";
Dir::State::Status "/dev/null";
Dir::Cache "$folder";
APT::Architecture "$architecture";
APT::Architectures "$architecture";
APT::Install-Recommends "false";
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
END
    export APT_CONFIG=$folder/apt.conf
    apt-get -qq update >&2
}
