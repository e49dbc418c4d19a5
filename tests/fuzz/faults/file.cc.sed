# A setting that is unknown or missing is let through.
s/return top.finish();/return {};/
