// What nearly every instrumented file includes.
#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <span>

#include "shared/base/file.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"
