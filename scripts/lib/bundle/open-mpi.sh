# shellcheck shell=sh disable=SC2154  # start.sh sets top
# Open MPI takes all of its parts from the bundle, whatever the node's own MPI has set. The ranks
# inherit these settings.
for name in $(env | sed -n 's/^\(\(OMPI\|PMIX\|OPAL\)_[A-Za-z0-9_]*\)=.*/\1/p'); do unset "$name"; done
export OPAL_PREFIX="$top" OPAL_PKGDATADIR="$top/share/openmpi" OPAL_SYSCONFDIR="$top/share/openmpi"
export OPAL_PKGLIBDIR="$top/lib/openmpi" OMPI_MCA_mca_base_component_path="$top/lib/openmpi"
export OMPI_MCA_mca_base_param_files=none
export PMIX_INSTALL_PREFIX="$top" PMIX_PKGDATADIR="$top/share/pmix" PMIX_SYSCONFDIR="$top/share/pmix"
export PMIX_PKGLIBDIR="$top/lib/pmix" HWLOC_PLUGINS_PATH='' HOME="${HOME:-/}" PATH
# The ranks are on this node, and may be in a container: no ssh, no network, no tracing of other processes.
export OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl=self,vader PMIX_MCA_gds=hash
export OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_hwloc_base_binding_policy=none
