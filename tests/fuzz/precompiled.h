// What nearly every instrumented file includes.
#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <span>

#include "common/file.h"
#include "common/openssl.h"
#include "common/text.h"
