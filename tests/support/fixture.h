/*
 * The fixture for tests that use the public verbs: ends of connections (end.h), requests on them
 * (requests.h), completions and events (verbs.h), and the adapter's traits (traits.h). An end in
 * another process is in peer.h. Whatever a test makes here is released when it ends.
 */
#pragma once

#include "support/bytes.h"
#include "support/end.h"
#include "support/requests.h"
#include "support/suite.h"
#include "support/traits.h"
#include "support/verbs.h"
#include "support/waiting.h"
