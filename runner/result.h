#pragma once
#include "loader.h"

// Turns a failed Vulkan call into the error reply "could not ACTION: RESULT".
bool check(VkResult result, const char *action);
// The same for a call that writes `handle`, which Vulkan leaves undefined on failure.
#define CREATED(result, handle, action) (check(result, action) || ((handle) = 0, false))
// The error reply "WHAT: RESULT" of the kind `refused`, whatever the result.
bool refuse(VkResult result, const char *what);
