# shellcheck shell=bash
# What the tests of MPI share.
# shellcheck source=tests/support/clients.sh
. "$VERBSIM_SOURCE/tests/support/clients.sh"

# expect_verified_ranks COUNT: each found its bytes right, and all of those crossed the adapter.
expect_verified_ranks() {
	local rank
	for ((rank = 0; rank < $1; rank++)); do
		expect_line mpi "rank $rank verified [1-9][0-9]* bytes from other ranks"
	done
	expect_counter mpi rx_bytes -ge "$(awk '/^rank/ { sum += $4 } END { printf "%.0f", sum }' mpi.out)"
}

# prepare_mpi PROVIDERS WAY [PROGRAM]: builds the program, by default ./alltoall, for Open MPI. Sets
# $device and $layer, which is mpirun's options. The ways are:
#   ofi, ucx          libfabric and UCX on EFA
#   rc_v, ud_v        UCX's verbs transports on hfi1; rc_v connects by UD
#   roce-rc, roce-ud  the same on roce
#   roce-ofi          libfabric's rxm on roce
prepare_mpi() {
	local program=${3:-alltoall}
	need_conda_clients
	OMPI_CC=cc "$VERBSIM_CLIENTS/bin/mpicc" -O2 "$(dirname "${BASH_SOURCE[0]}")/$program.c" -o "$program"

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
	roce-ofi)
		device=roce
		options=(--addr "$SERVER_HOST") # libfabric passes over the loopback interface
		layer=(--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include verbs)
		;;
	roce-*)
		device=roce
		settings+=("UCX_TLS=${2#roce-},self")
		;;
	*)
		device=hfi1
		settings+=("UCX_TLS=$2,self")
		;;
	esac
	layer+=(--mca btl self)
}
