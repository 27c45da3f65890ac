"""The functions that do not simply pass on all their arguments, by lower-case name."""

from dbt_grounded.sql.dialects import words

COUNTING = words(
    "count count_big count_if countif count_star countdistinct countdistinctif approx_count_distinct"
    " approximate_count_distinct approx_distinct hll regr_count grouping grouping_id"
    " uniq uniqif uniqexact uniqexactif uniqcombined uniqcombined64 uniqhll12 uniqtheta"
    " isnotnull num_nulls num_nonnulls"
)
"""They only count their arguments or test them for NULL."""

PICKING = words(
    "coalesce ifnull nvl isnull greatest least min max any_value arbitrary any anylast first last"
    " first_value last_value nth_value lag lead laginframe leadinframe mode assumenotnull tonullable"
    " unnest explode explode_outer arrayjoin array_first array_last list_first list_last"
)
"""The result is one of the arguments, or an element of one, so a struct keeps its fields."""

LISTING = words(
    "array list list_value list_pack array_value array_agg arrayagg collect_list collect_set grouparray"
    " array_construct array_construct_compact array_concat array_concat_agg array_cat list_concat list_cat"
    " array_append list_append array_prepend list_prepend array_distinct list_distinct array_compact"
    " array_reverse list_reverse array_sort list_sort sort_array array_slice list_slice slice array_union"
)
"""The result is an array of the arguments, or of their elements."""

BY_ANOTHER = words(
    "arg_max arg_min argmax argmin max_by min_by arg_max_null arg_min_null arg_max_nulls_last"
    " arg_min_nulls_last"
)
"""The first argument, from the row that the second one picks."""

CONDITIONAL_AGGREGATES = words(
    "sumif avgif minif maxif anyif anylastif grouparrayif groupuniqarrayif argmaxif argminif"
)
"""ClickHouse's form of FILTER: the last argument picks the rows."""

BRANCHING = words("if iff iif")

STRUCTS = words("struct struct_pack row tuple")
KEYED_STRUCTS = words("named_struct object_construct object_construct_keep_null")
STRUCT_UPDATES = words("struct_insert struct_update")

ELEMENTS = words(
    "struct_extract tupleelement get get_ignore_case element_at try_element_at array_extract list_extract"
    " list_element arrayelement"
)
"""Another way to write `a[b]`."""

TRANSFORMS = words("transform list_transform array_transform list_apply array_apply apply arraymap")
FILTERS = words("filter list_filter array_filter arrayfilter")
REDUCERS = words("reduce list_reduce array_reduce columns")

ORDERED_LISTS = words(
    "listagg string_agg group_concat array_agg arrayagg array_unique_agg collect_list json_arrayagg"
    " json_array_agg rank dense_rank percent_rank cume_dist"
)
"""WITHIN GROUP only orders their input. For any other function, such as a percentile, it is the input."""
