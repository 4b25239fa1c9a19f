name: Set up verbsim
description: Installs verbsim, which gives programs software RDMA adapters, for the job's later steps.

inputs:
  tarball:
    description: The path of a tarball from `make package`. Without one, verbsim is built and cached.
    default: ''
  cmake-flags:
    description: Options for CMake, if verbsim is built.
    default: ''

outputs:
  prefix:
    description: The directory that holds bin/verbsim.
    value: ${{ steps.export.outputs.prefix }}

runs:
  using: composite
  steps:
    - id: key
      if: inputs.tarball == ''
      shell: bash
      env:
        VERBSIM_CMAKE_FLAGS: ${{ inputs.cmake-flags }}
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$({
          echo "$VERBSIM_CMAKE_FLAGS"
          find CMakeLists.txt cmake include packaging src tools -type f -exec sha256sum {} + | sort
        } | sha256sum)
        echo "key=verbsim-$(uname -m)-${digest%% *}" >>"$GITHUB_OUTPUT"

    - id: cache
      if: inputs.tarball == ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/verbsim
        key: ${{ steps.key.outputs.key }}

    - id: build
      if: inputs.tarball == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        VERBSIM_CMAKE_FLAGS: ${{ inputs.cmake-flags }}
      run: |
        make -C "$GITHUB_ACTION_PATH" install BUILD="$RUNNER_TEMP/verbsim-build" \
          PREFIX="$RUNNER_TEMP/verbsim" CMAKE_FLAGS="-DVERBSIM_TESTS=OFF $VERBSIM_CMAKE_FLAGS"

    - id: unpack
      if: inputs.tarball != ''
      shell: bash
      env:
        VERBSIM_TARBALL: ${{ inputs.tarball }}
      run: |
        mkdir -p "$RUNNER_TEMP/verbsim"
        tar --extract --file "$VERBSIM_TARBALL" --strip-components 1 --directory "$RUNNER_TEMP/verbsim"

    - id: export
      shell: bash
      run: |
        prefix=$RUNNER_TEMP/verbsim
        "$prefix/bin/verbsim" --version
        echo "$prefix/bin" >>"$GITHUB_PATH"
        echo "PYTHONPATH=$prefix/share/verbsim/python${PYTHONPATH:+:$PYTHONPATH}" >>"$GITHUB_ENV"
        echo "prefix=$prefix" >>"$GITHUB_OUTPUT"
