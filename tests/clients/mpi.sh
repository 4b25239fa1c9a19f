# shellcheck shell=bash
# What the tests of Open MPI share.
# shellcheck source=tests/clients/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# prepare_mpi PROVIDERS ofi|ucx|rc_v|ud_v: builds ./alltoall, and sets $device and $layer, which is
# mpirun's options. The first two ways are EFA's, and the others are UCX's verbs transports on hfi1;
# rc_v connects by UD.
prepare_mpi() {
	need_conda_clients
	OMPI_CC=cc "$VERBSIM_CLIENTS/bin/mpicc" -O2 "$(dirname "${BASH_SOURCE[0]}")/alltoall.c" -o alltoall

	use_providers "$1"
	unset FI_PROVIDER
	settings+=("TMPDIR=$PWD")
	layer=(--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any)
	case $2 in
	ofi)
		settings+=(FI_EFA_ENABLE_SHM_TRANSFER=0)
		layer=(--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include efa)
		;;
	ucx) settings+=("UCX_TLS=srd,self") ;;
	*)
		device=hfi1
		settings+=("UCX_TLS=$2,self")
		;;
	esac
	layer+=(--mca btl self)
}
