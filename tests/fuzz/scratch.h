#pragma once

/* An empty directory under $TMPDIR, made by the first call and removed at exit. */
const char *fuzz_scratch_directory(void);
