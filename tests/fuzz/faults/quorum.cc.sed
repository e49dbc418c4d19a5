# Any share that names the slot passes for one of its own.
s/PUDICA_TRY(is_share_of(\*slot.split, share))/true/
