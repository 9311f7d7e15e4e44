components:
  responses:
    Failed:
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
      description: 500 fault, 503 busy (with Retry-After), 507 disk full
    Refused:
      content:
        application/problem+json:
          schema:
            $ref: '#/components/schemas/Problem'
      description: 400 malformed or unknown field, 401 and 403 key, 404 not found, 408 too slow, 409 conflict, 410 expired search, 412 If-Match or If-None-Match, 413 too large, 415 not a picture, 422 damaged picture or impossible value
  schemas:
    AcceptRequest:
      additionalProperties: false
      properties:
        descriptor:
          oneOf:
          - $ref: '#/components/schemas/DescriptorChoice'
          - type: 'null'
        filter:
          oneOf:
          - $ref: '#/components/schemas/Filter'
          - type: 'null'
        ids:
          description: Only these pictures.
          items:
            type: string
          maxItems: 10000
          type:
          - array
          - 'null'
        label:
          description: Only the pictures that seem to be of this class.
          type:
          - string
          - 'null'
        labels:
          description: The classes, which exclude each other; by default all labels.
          items:
            type: string
          type:
          - array
          - 'null'
        min_confidence:
          example: 0.9
          format: float
          maximum: 1
          minimum: 0
          type: number
      required:
      - min_confidence
      type: object
    Accepted:
      properties:
        accepted:
          minimum: 0
          type: integer
      required:
      - accepted
      type: object
    Action:
      description: What kind of request made a change.
      enum:
      - upload
      - import
      - patch
      - annotate
      - rename
      - merge
      - trash
      - restore
      - undo
      - deduplicate
      - dismiss
      - accept
      type: string
    Algorithm:
      description: Which bounds a search uses. All give the same hits.
      enum:
      - efvqcs
      - mean
      - full
      type: string
    AnnotateRequest:
      additionalProperties: false
      properties:
        add:
          items:
            type: string
          type: array
        confirm:
          description: Added, and never listed as suspect again.
          items:
            type: string
          type: array
        ids:
          items:
            type: string
          type:
          - array
          - 'null'
        irrelevant:
          description: 'With `relevant`: these reject the added labels, unless they have them.'
          items:
            type: string
          type:
          - array
          - 'null'
        reject:
          description: Removed, and never suggested for these images again.
          items:
            type: string
          type: array
        relevant:
          description: In place of `ids`, for a caller that keeps a search's judgements itself. Images that are gone are left out.
          items:
            type: string
          type:
          - array
          - 'null'
        remove:
          items:
            type: string
          type: array
        search_id:
          description: 'In place of `ids`: all that were judged relevant in this search. The irrelevant ones reject the added labels.'
          type:
          - string
          - 'null'
        unreject:
          description: Rejections to clear, so that these labels may be suggested again.
          items:
            type: string
          type: array
      type: object
    Annotated:
      properties:
        ids:
          items:
            type: string
          type: array
        rejected:
          description: The images that were judged irrelevant.
          items:
            type: string
          type: array
      required:
      - ids
      - rejected
      type: object
    BatchAnswer:
      properties:
        results:
          description: In the order of the queries.
          items:
            $ref: '#/components/schemas/BatchResult'
          type: array
      required:
      - results
      type: object
    BatchRequest:
      additionalProperties: false
      properties:
        queries:
          description: At most 1,000, and their limits come to at most 100,000.
          items:
            $ref: '#/components/schemas/QueryRequest'
          maxItems: 1000
          type: array
      required:
      - queries
      type: object
    BatchResult:
      description: A problem has a `status`, and a page has none.
      oneOf:
      - $ref: '#/components/schemas/Page'
      - $ref: '#/components/schemas/Problem'
    Binary:
      description: A file's bytes, in any format that the service reads.
      format: binary
      type: string
    Bound:
      oneOf:
      - type: string
      - format: double
        type: number
    Change:
      properties:
        action:
          $ref: '#/components/schemas/Action'
        id:
          description: As in the `Lookalike-Change` header.
          type: string
        images:
          description: How many images it changed.
          minimum: 0
          type: integer
        source:
          $ref: '#/components/schemas/Source'
        time:
          format: date-time
          type: string
      required:
      - id
      - time
      - action
      - source
      - images
      type: object
    Code:
      description: A stable name for what went wrong.
      enum:
      - bad_request
      - unauthorized
      - forbidden
      - not_found
      - method_not_allowed
      - timeout
      - conflict
      - search_expired
      - precondition_failed
      - too_large
      - not_a_picture
      - unsupported_picture
      - damaged_picture
      - invalid_value
      - no_model
      - no_matching
      - internal
      - damaged_store
      - busy
      - unavailable
      - disk_full
      type: string
    Collection:
      properties:
        images:
          description: Null if it cannot be opened; its own routes then say why.
          minimum: 0
          type:
          - integer
          - 'null'
        name:
          type: string
      required:
      - name
      - images
      type: object
    CollectionList:
      properties:
        collections:
          items:
            $ref: '#/components/schemas/Collection'
          type: array
        next:
          description: 'Always null: they come in one page.'
          type:
          - string
          - 'null'
      required:
      - collections
      - next
      type: object
    Condition:
      description: The value itself, or operators that must all hold.
      oneOf:
      - $ref: '#/components/schemas/Operators'
      - $ref: '#/components/schemas/Scalar'
    Declaration:
      additionalProperties: false
      properties:
        dimensions:
          maximum: 4096
          minimum: 1
          type: integer
        metric:
          $ref: '#/components/schemas/Metric'
      required:
      - dimensions
      - metric
      type: object
    Declared:
      properties:
        dimensions:
          minimum: 0
          type: integer
        metric:
          $ref: '#/components/schemas/Metric'
        name:
          type: string
      required:
      - name
      - dimensions
      - metric
      type: object
    Deleted:
      properties:
        deleted:
          minimum: 0
          type: integer
      required:
      - deleted
      type: object
    DescriptorChoice:
      description: '`classic`, `regions`, `mth`, `layout`, `combined`, `neural` or one of your own; or weights, such as `{"classic": 1, "mth": 0.5}`.'
      oneOf:
      - type: string
      - additionalProperties:
          format: float
          type: number
        propertyNames:
          type: string
        type: object
    DescriptorStats:
      properties:
        dimensions:
          minimum: 0
          type: integer
        images:
          description: How many images have it.
          minimum: 0
          type: integer
        metric:
          oneOf:
          - $ref: '#/components/schemas/Metric'
            description: Present for your own descriptors.
          - type: 'null'
        name:
          type: string
        typical_distance:
          description: The mean distance between two images of the library.
          format: float
          type: number
      required:
      - name
      - dimensions
      - images
      - typical_distance
      type: object
    Dismissed:
      additionalProperties: false
      properties:
        ids:
          items:
            type: string
          maxItems: 10000
          minItems: 2
          type: array
      required:
      - ids
      type: object
    Duplicates:
      properties:
        groups:
          description: 'Each lists its best copy first: the most pixels, and then the least damaged.'
          items:
            items:
              type: string
            type: array
          type: array
        next:
          type:
          - string
          - 'null'
        pending:
          description: About how many images have not been compared yet.
          minimum: 0
          type: integer
        total:
          description: The number of groups, on all pages.
          minimum: 0
          type: integer
      required:
      - groups
      - next
      - total
      - pending
      type: object
    Exif:
      additionalProperties: false
      description: Each is there if the file or its sidecar has it.
      properties:
        camera:
          type: string
        keywords:
          items:
            type: string
          type: array
        lens:
          type: string
        rating:
          description: Stars; -1 for a rejected photo.
          format: int32
          maximum: 5
          minimum: -1
          type: integer
        taken:
          description: ISO 8601, by the camera's clock, with its offset if that is known.
          example: 2023-07-14T18:30:05+02:00
          type: string
      type: object
    ExportFormat:
      enum:
      - jsonl
      - csv
      - npy
      type: string
    FeedbackForm:
      additionalProperties: false
      properties:
        algorithm:
          $ref: '#/components/schemas/Algorithm'
        crop:
          description: '`[left, top, width, height]`, as fractions of the upright picture. A list or an object is given as JSON.'
          type: string
        descriptor:
          description: By default `classic`, or `neural` once it covers the library. A list or an object is given as JSON.
          type: string
        filter:
          description: Applies before ranking. In a URL or a form, it is JSON. A list or an object is given as JSON.
          type: string
        group_by:
          description: 'A metadata key: only the best hit for each of its values, leaving out the query image''s own.'
          type: string
        hide_judged:
          description: Whether the relevant images are left out too.
          type: boolean
        id:
          description: A stored image, which is left out of the hits.
          type: string
        image:
          $ref: '#/components/schemas/Binary'
          description: 'In multipart: the picture to search with. It is not stored.'
        irrelevant:
          description: These never come back.
          items:
            type: string
          type: array
        label:
          description: The images with this label, and then their likeliest relatives.
          type: string
        limit:
          description: Hits per page. By default 16.
          maximum: 1000
          minimum: 1
          type: integer
        max_distance:
          description: Ends the list at this distance.
          format: float
          type: number
        method:
          $ref: '#/components/schemas/Method'
          description: By default, whichever does better for the judgements at hand.
        relevant:
          items:
            type: string
          type: array
        search_id:
          description: The search to refine. A caller who keeps no state sends a query's own fields in its place.
          type: string
        text:
          description: Words, if the server has a model that reads them.
          type: string
        use_labels:
          description: Moves up the images that share labels with the query's nearest labelled neighbours.
          type: boolean
        vector:
          description: 'With `descriptor`: a vector of your own, or one as `GET /export` gives them. A list or an object is given as JSON.'
          type: string
        weights:
          description: A list or an object is given as JSON.
          type: string
      type: object
    FeedbackRequest:
      additionalProperties: false
      properties:
        algorithm:
          oneOf:
          - $ref: '#/components/schemas/Algorithm'
          - type: 'null'
        crop:
          description: '`[left, top, width, height]`, as fractions of the upright picture.'
          items:
            format: double
            type: number
          maxItems: 4
          minItems: 4
          type:
          - array
          - 'null'
        descriptor:
          oneOf:
          - $ref: '#/components/schemas/DescriptorChoice'
            description: By default `classic`, or `neural` once it covers the library.
          - type: 'null'
        filter:
          oneOf:
          - $ref: '#/components/schemas/Filter'
            description: Applies before ranking. In a URL or a form, it is JSON.
          - type: 'null'
        group_by:
          description: 'A metadata key: only the best hit for each of its values, leaving out the query image''s own.'
          type:
          - string
          - 'null'
        hide_judged:
          description: Whether the relevant images are left out too.
          type:
          - boolean
          - 'null'
        id:
          description: A stored image, which is left out of the hits.
          type:
          - string
          - 'null'
        irrelevant:
          description: These never come back.
          items:
            type: string
          type: array
        label:
          description: The images with this label, and then their likeliest relatives.
          type:
          - string
          - 'null'
        limit:
          description: Hits per page. By default 16.
          maximum: 1000
          minimum: 1
          type:
          - integer
          - 'null'
        max_distance:
          description: Ends the list at this distance.
          format: float
          type:
          - number
          - 'null'
        method:
          oneOf:
          - $ref: '#/components/schemas/Method'
            description: By default, whichever does better for the judgements at hand.
          - type: 'null'
        relevant:
          items:
            type: string
          type: array
        search_id:
          description: The search to refine. A caller who keeps no state sends a query's own fields in its place.
          type:
          - string
          - 'null'
        text:
          description: Words, if the server has a model that reads them.
          type:
          - string
          - 'null'
        use_labels:
          description: Moves up the images that share labels with the query's nearest labelled neighbours.
          type:
          - boolean
          - 'null'
        vector:
          oneOf:
          - $ref: '#/components/schemas/Vector'
            description: 'With `descriptor`: a vector of your own, or one as `GET /export` gives them.'
          - type: 'null'
        weights:
          oneOf:
          - $ref: '#/components/schemas/Lambdas'
          - type: 'null'
      type: object
    Filter:
      additionalProperties: false
      description: All parts must hold.
      example:
        labels:
        - shoe
        metadata:
          price:
            gte: 5
            lt: 20
      properties:
        any:
          description: At least one of these holds.
          items:
            $ref: '#/components/schemas/Filter'
          type:
          - array
          - 'null'
        exif:
          additionalProperties:
            $ref: '#/components/schemas/Condition'
          description: The same for `taken`, `camera`, `lens`, `rating` and `keywords`. Not for read keys.
          propertyNames:
            type: string
          type: object
        id:
          oneOf:
          - $ref: '#/components/schemas/IdTest'
          - type: 'null'
        labelled:
          description: Whether it has any label.
          type:
          - boolean
          - 'null'
        labels:
          description: It has all of these.
          items:
            type: string
          type: array
        metadata:
          additionalProperties:
            $ref: '#/components/schemas/Condition'
          description: A test for each key. An array passes if one of its elements does.
          propertyNames:
            type: string
          type: object
        not:
          oneOf:
          - $ref: '#/components/schemas/Filter'
          - type: 'null'
        not_labels:
          description: It has none of these.
          items:
            type: string
          type: array
        predicted:
          description: Whether it has a label that is only predicted.
          type:
          - boolean
          - 'null'
      type: object
    FolderState:
      description: '`away` while it is missing or empty, as when its disk is unplugged.'
      enum:
      - present
      - away
      type: string
    History:
      properties:
        bytes:
          description: What the history takes now.
          format: int64
          minimum: 0
          type: integer
        changes:
          items:
            $ref: '#/components/schemas/Change'
          type: array
        limits:
          $ref: '#/components/schemas/HistoryLimits'
        next:
          type:
          - string
          - 'null'
      required:
      - changes
      - next
      - bytes
      - limits
      type: object
    HistoryLimits:
      description: The oldest changes are forgotten when either is passed.
      properties:
        bytes:
          format: int64
          minimum: 0
          type: integer
        days:
          format: int64
          minimum: 0
          type: integer
      required:
      - days
      - bytes
      type: object
    Hit:
      properties:
        contributions:
          additionalProperties:
            format: float
            type: number
          description: For a weighted sum, each descriptor's part of the distance to the query.
          propertyNames:
            type: string
          type:
          - object
          - 'null'
        distance:
          format: float
          type: number
        duplicate:
          description: Whether this is a copy of the query's picture.
          type: boolean
        id:
          type: string
        labels:
          items:
            type: string
          type: array
        metadata:
          additionalProperties: true
          type: object
        thumbnail:
          type: string
      required:
      - id
      - distance
      - labels
      - metadata
      - thumbnail
      - duplicate
      type: object
    IdTest:
      additionalProperties: false
      properties:
        contains:
          description: Anywhere in the id, in any letter case.
          type:
          - string
          - 'null'
        in:
          items:
            type: string
          maxItems: 10000
          type:
          - array
          - 'null'
        prefix:
          type:
          - string
          - 'null'
      type: object
    Image:
      properties:
        exif:
          $ref: '#/components/schemas/Exif'
          description: What the file says about the photo. Absent for a read key.
        filename:
          type:
          - string
          - 'null'
        format:
          example: jpeg
          type: string
        hash:
          description: The BLAKE3 hash of the original, in hex.
          type: string
        height:
          format: int32
          minimum: 0
          type: integer
        id:
          type: string
        labels:
          items:
            type: string
          type: array
        metadata:
          additionalProperties: true
          type: object
        predicted:
          description: Those of them that were accepted as predictions, and that no person has given since.
          items:
            type: string
          type: array
        rejected:
          description: The labels that people said do not fit, which are never suggested for it.
          items:
            type: string
          type: array
        size:
          description: Of the original, in bytes.
          format: int64
          minimum: 0
          type: integer
        suggested_labels:
          description: What labelled neighbours suggest. Only in `GET /images/{id}`.
          items:
            $ref: '#/components/schemas/SuggestedLabel'
          type:
          - array
          - 'null'
        thumbnail:
          type: string
        width:
          description: Of the upright picture, in pixels.
          format: int32
          minimum: 0
          type: integer
      required:
      - id
      - labels
      - predicted
      - rejected
      - metadata
      - filename
      - format
      - width
      - height
      - size
      - hash
      - thumbnail
      type: object
    ImageList:
      properties:
        images:
          items:
            $ref: '#/components/schemas/Image'
          type: array
        next:
          type:
          - string
          - 'null'
        total:
          description: How many images match, on all pages.
          minimum: 0
          type: integer
      required:
      - images
      - next
      - total
      type: object
    ImportEntry:
      additionalProperties: false
      properties:
        exact_id:
          description: With `sources`, an id that spells its accents otherwise names the same image, unless this is set.
          type: boolean
        filename:
          type:
          - string
          - 'null'
        hash:
          description: The picture's BLAKE3 hash in hex. Without it and without a picture, the entry is for an image that exists.
          type:
          - string
          - 'null'
        id:
          type: string
        labels:
          description: Added to the image's labels.
          items:
            type: string
          type: array
        metadata:
          additionalProperties: true
          description: Set on the image; keys that it does not name stay.
          type: object
        replace:
          description: Whether an id that holds another picture takes this one.
          type: boolean
        restore:
          description: Whether to bring back a deleted picture, add labels that the image has rejected, and apply all that `sources` say.
          type: boolean
        sidecar:
          oneOf:
          - $ref: '#/components/schemas/Exif'
            description: |-
              What an `.xmp` file beside the picture says. It counts before what the picture says, and replaces what an earlier
              entry gave.
          - type: 'null'
        sources:
          description: |-
            What folders and sheets say about the image. Only what each has changed since it last spoke is applied, and a
            picture that a person has put in place of this one stays.
          items:
            $ref: '#/components/schemas/ImportSource'
          maxItems: 4
          type:
          - array
          - 'null'
        trash:
          description: Whether the picture that gives way is kept in the trash.
          type: boolean
        vectors:
          $ref: '#/components/schemas/Vectors'
      required:
      - id
      type: object
    ImportForm:
      additionalProperties: false
      properties:
        entries:
          description: At most 1,000. A list or an object is given as JSON.
          type: string
        image:
          description: 'In multipart: no pictures, or one for each entry, in order.'
          items:
            $ref: '#/components/schemas/Binary'
          type: array
        run:
          description: Any text. Requests with the same `run` make one change in the history, which one undo takes back.
          type: string
      required:
      - entries
      type: object
    ImportRequest:
      additionalProperties: false
      properties:
        entries:
          description: At most 1,000.
          items:
            $ref: '#/components/schemas/ImportEntry'
          maxItems: 1000
          type: array
        run:
          description: Any text. Requests with the same `run` make one change in the history, which one undo takes back.
          type:
          - string
          - 'null'
      required:
      - entries
      type: object
    ImportSource:
      additionalProperties: false
      properties:
        blank:
          description: Keys that it leaves empty. A value that it gave earlier is removed.
          items:
            type: string
          type: array
        labels:
          description: All of its labels for the image. One that it gave earlier and no longer gives is removed.
          items:
            type: string
          type:
          - array
          - 'null'
        metadata:
          additionalProperties: true
          type: object
        name:
          description: The same each time that this source speaks.
          type: string
        predicted:
          description: Those of them that are only predicted.
          items:
            type: string
          type: array
      required:
      - name
      type: object
    KeyAccess:
      enum:
      - read
      - write
      type: string
    KeyList:
      properties:
        keys:
          items:
            $ref: '#/components/schemas/KeyRecord'
          type: array
        next:
          description: 'Always null: they come in one page.'
          type:
          - string
          - 'null'
      required:
      - keys
      - next
      type: object
    KeyRecord:
      properties:
        access:
          $ref: '#/components/schemas/KeyAccess'
        collection:
          type: string
        created:
          format: date-time
          type: string
        id:
          type: string
        name:
          type: string
      required:
      - id
      - collection
      - access
      - name
      - created
      type: object
    KeyRequest:
      additionalProperties: false
      properties:
        access:
          $ref: '#/components/schemas/KeyAccess'
        collection:
          type: string
        name:
          description: For you to tell keys apart.
          type: string
      required:
      - collection
      - access
      type: object
    LabelCount:
      properties:
        count:
          minimum: 0
          type: integer
        label:
          type: string
      required:
      - label
      - count
      type: object
    Labels:
      properties:
        labels:
          items:
            $ref: '#/components/schemas/LabelCount'
          type: array
        next:
          description: 'Always null: they come in one page.'
          type:
          - string
          - 'null'
      required:
      - labels
      - next
      type: object
    Lambdas:
      additionalProperties: false
      description: The weights of `compose`, which sum to 1.
      properties:
        images:
          additionalProperties:
            format: float
            type: number
          propertyNames:
            type: string
          type: object
        query:
          format: float
          type: number
      type: object
    LimitStats:
      properties:
        max_bytes:
          minimum: 0
          type: integer
        max_pixels:
          format: int64
          minimum: 0
          type: integer
        memory:
          description: What `--memory` allows the server, in bytes.
          format: int64
          minimum: 0
          type: integer
      required:
      - max_bytes
      - max_pixels
      - memory
      type: object
    Match:
      properties:
        id:
          type: string
        image_corners:
          description: The same points in the stored picture, clockwise from its top left.
          items:
            items:
              format: float
              type: number
            type: array
          type: array
        kind:
          $ref: '#/components/schemas/MatchKind'
        mirrored:
          type: boolean
        query_corners:
          description: Four `[x, y]` points round the shared part, as fractions of the whole upright query.
          items:
            items:
              format: float
              type: number
            type: array
          type: array
        score:
          description: How much of the detail in the shared part is the same in both, from 0 to 1.
          format: float
          type: number
        thumbnail:
          type: string
      required:
      - id
      - kind
      - score
      - mirrored
      - query_corners
      - image_corners
      - thumbnail
      type: object
    MatchForm:
      additionalProperties: false
      properties:
        crop:
          description: '`[left, top, width, height]`, as fractions of the upright picture: looks for this part alone. A list or an object is given as JSON.'
          type: string
        filter:
          description: In a URL or a form, it is JSON. A list or an object is given as JSON.
          type: string
        id:
          description: A stored image, which is left out of the matches.
          type: string
        image:
          $ref: '#/components/schemas/Binary'
          description: 'In multipart: the picture to look for. It is not stored.'
        limit:
          description: The most matches to give. By default 100.
          maximum: 1000
          minimum: 1
          type: integer
      type: object
    MatchKind:
      description: A `duplicate` could be deleted with nothing lost but quality. An `edited` one shares the picture or a part of it.
      enum:
      - duplicate
      - edited
      type: string
    MatchRequest:
      additionalProperties: false
      properties:
        crop:
          description: '`[left, top, width, height]`, as fractions of the upright picture: looks for this part alone.'
          items:
            format: double
            type: number
          maxItems: 4
          minItems: 4
          type:
          - array
          - 'null'
        filter:
          oneOf:
          - $ref: '#/components/schemas/Filter'
            description: In a URL or a form, it is JSON.
          - type: 'null'
        id:
          description: A stored image, which is left out of the matches.
          type:
          - string
          - 'null'
        limit:
          description: The most matches to give. By default 100.
          maximum: 1000
          minimum: 1
          type:
          - integer
          - 'null'
      type: object
    Matches:
      properties:
        matches:
          description: The best first. An empty list means no.
          items:
            $ref: '#/components/schemas/Match'
          type: array
        next:
          description: 'Always null: matches come in one page, up to `limit`.'
          type:
          - string
          - 'null'
        pending:
          description: About how many images are still being prepared, as after an upgrade. Their edited copies are not found yet.
          minimum: 0
          type: integer
      required:
      - matches
      - next
      - pending
      type: object
    MergeAnswer:
      properties:
        conflicts:
          items:
            $ref: '#/components/schemas/MergeConflict'
          type: array
        kept:
          $ref: '#/components/schemas/Image'
        trashed:
          items:
            type: string
          type: array
      required:
      - kept
      - trashed
      - conflicts
      type: object
    MergeConflict:
      description: What a trashed copy said, where the kept image says otherwise. It has a `key` or a `label`.
      properties:
        dropped: {}
        id:
          description: The trashed copy.
          type: string
        kept:
          description: A metadata value; for a label, `given` or `rejected`.
        key:
          type:
          - string
          - 'null'
        label:
          type:
          - string
          - 'null'
      required:
      - id
      - kept
      - dropped
      type: object
    MergeRequest:
      additionalProperties: false
      properties:
        ids:
          description: Its duplicates. The list may name the kept image too.
          items:
            type: string
          maxItems: 1000
          type: array
        keep:
          type: string
      required:
      - keep
      - ids
      type: object
    Method:
      enum:
      - compose
      - learn
      type: string
    Metric:
      enum:
      - cosine
      - euclidean
      type: string
    ModelStats:
      properties:
        name:
          type: string
        text:
          description: Whether queries by text work.
          type: boolean
      required:
      - name
      - text
      type: object
    NewKey:
      allOf:
      - $ref: '#/components/schemas/KeyRecord'
      - properties:
          key:
            description: 'For `Authorization: Bearer KEY`. Only its hash is stored, so it is never shown again.'
            type: string
        required:
        - key
        type: object
    Operators:
      additionalProperties: false
      properties:
        exists:
          type: boolean
        gt:
          $ref: '#/components/schemas/Bound'
        gte:
          $ref: '#/components/schemas/Bound'
        in:
          items:
            $ref: '#/components/schemas/Scalar'
          maxItems: 10000
          type: array
        lt:
          $ref: '#/components/schemas/Bound'
        lte:
          $ref: '#/components/schemas/Bound'
        prefix:
          type: string
      type: object
    Outcome:
      enum:
      - created
      - unchanged
      - replaced
      - deleted
      - needed
      - failed
      type: string
    Page:
      properties:
        descriptor:
          description: '`combined` for any weighted sum.'
          type: string
        exact:
          description: False when an approximate index proposed the candidates.
          type: boolean
        hits:
          items:
            $ref: '#/components/schemas/Hit'
          type: array
        method:
          oneOf:
          - $ref: '#/components/schemas/Method'
            description: How judgements or labels shaped this search, if they did.
          - type: 'null'
        next:
          type:
          - string
          - 'null'
        page:
          minimum: 0
          type: integer
        search_id:
          type: string
        stats:
          $ref: '#/components/schemas/SearchStats'
        weights:
          additionalProperties:
            format: float
            type: number
          description: For a weighted sum, each descriptor's share.
          propertyNames:
            type: string
          type:
          - object
          - 'null'
      required:
      - search_id
      - page
      - descriptor
      - exact
      - hits
      - next
      - stats
      type: object
    Patch:
      additionalProperties: false
      properties:
        labels:
          description: Replaces the labels.
          items:
            type: string
          type:
          - array
          - 'null'
        metadata:
          additionalProperties: true
          description: Merged into the metadata. A null value removes its key, and null in place of the object removes all.
          type:
          - object
          - 'null'
        vectors:
          $ref: '#/components/schemas/Vectors'
      type: object
    Prediction:
      properties:
        confidence:
          description: The chance that this is right, from 0 to 1.
          format: float
          type: number
        id:
          type: string
        label:
          description: The likeliest class; for a suspect, the likeliest other one. Null while there is none.
          type:
          - string
          - 'null'
        thumbnail:
          type: string
      required:
      - id
      - label
      - confidence
      - thumbnail
      type: object
    Predictions:
      properties:
        classes:
          description: The same for each class.
          items:
            $ref: '#/components/schemas/LabelCount'
          type:
          - array
          - 'null'
        examples:
          description: How many images were learnt from.
          minimum: 0
          type: integer
        images:
          items:
            $ref: '#/components/schemas/Prediction'
          type: array
        next:
          type:
          - string
          - 'null'
        open:
          description: How many matching pictures have none of the classes.
          minimum: 0
          type: integer
        sure:
          description: 'How many of those have a confidence of 0.9 or more: an estimate for `ask`, and absent for `suspect`.'
          minimum: 0
          type:
          - integer
          - 'null'
        total:
          description: On all pages. Not for `ask`.
          minimum: 0
          type:
          - integer
          - 'null'
      required:
      - images
      - next
      - examples
      - open
      type: object
    Probe:
      properties:
        status:
          type: string
      required:
      - status
      type: object
    Problem:
      properties:
        code:
          $ref: '#/components/schemas/Code'
        detail:
          description: What to change.
          type: string
        status:
          format: int32
          minimum: 0
          type: integer
        title:
          type: string
        type:
          description: Always `about:blank`; tell errors apart by `code`.
          type: string
      required:
      - type
      - title
      - status
      - code
      - detail
      type: object
    QueryForm:
      additionalProperties: false
      properties:
        algorithm:
          $ref: '#/components/schemas/Algorithm'
        crop:
          description: '`[left, top, width, height]`, as fractions of the upright picture. A list or an object is given as JSON.'
          type: string
        descriptor:
          description: By default `classic`, or `neural` once it covers the library. A list or an object is given as JSON.
          type: string
        filter:
          description: Applies before ranking. In a URL or a form, it is JSON. A list or an object is given as JSON.
          type: string
        group_by:
          description: 'A metadata key: only the best hit for each of its values, leaving out the query image''s own.'
          type: string
        id:
          description: A stored image, which is left out of the hits.
          type: string
        image:
          $ref: '#/components/schemas/Binary'
          description: 'In multipart: the picture to search with. It is not stored.'
        label:
          description: The images with this label, and then their likeliest relatives.
          type: string
        limit:
          description: Hits per page. By default 16.
          maximum: 1000
          minimum: 1
          type: integer
        max_distance:
          description: Ends the list at this distance.
          format: float
          type: number
        text:
          description: Words, if the server has a model that reads them.
          type: string
        use_labels:
          description: Moves up the images that share labels with the query's nearest labelled neighbours.
          type: boolean
        vector:
          description: 'With `descriptor`: a vector of your own, or one as `GET /export` gives them. A list or an object is given as JSON.'
          type: string
      type: object
    QueryRequest:
      additionalProperties: false
      properties:
        algorithm:
          oneOf:
          - $ref: '#/components/schemas/Algorithm'
          - type: 'null'
        crop:
          description: '`[left, top, width, height]`, as fractions of the upright picture.'
          items:
            format: double
            type: number
          maxItems: 4
          minItems: 4
          type:
          - array
          - 'null'
        descriptor:
          oneOf:
          - $ref: '#/components/schemas/DescriptorChoice'
            description: By default `classic`, or `neural` once it covers the library.
          - type: 'null'
        filter:
          oneOf:
          - $ref: '#/components/schemas/Filter'
            description: Applies before ranking. In a URL or a form, it is JSON.
          - type: 'null'
        group_by:
          description: 'A metadata key: only the best hit for each of its values, leaving out the query image''s own.'
          type:
          - string
          - 'null'
        id:
          description: A stored image, which is left out of the hits.
          type:
          - string
          - 'null'
        label:
          description: The images with this label, and then their likeliest relatives.
          type:
          - string
          - 'null'
        limit:
          description: Hits per page. By default 16.
          maximum: 1000
          minimum: 1
          type:
          - integer
          - 'null'
        max_distance:
          description: Ends the list at this distance.
          format: float
          type:
          - number
          - 'null'
        text:
          description: Words, if the server has a model that reads them.
          type:
          - string
          - 'null'
        use_labels:
          description: Moves up the images that share labels with the query's nearest labelled neighbours.
          type:
          - boolean
          - 'null'
        vector:
          oneOf:
          - $ref: '#/components/schemas/Vector'
            description: 'With `descriptor`: a vector of your own, or one as `GET /export` gives them.'
          - type: 'null'
      type: object
    Rename:
      additionalProperties: false
      properties:
        name:
          description: The new name. If a label has it already, the two are merged.
          type: string
      required:
      - name
      type: object
    Restore:
      additionalProperties: false
      properties:
        as:
          description: The id to give it, in place of the one that it had.
          type:
          - string
          - 'null'
        entry:
          description: Which of several trashed images with this id; by default the latest.
          format: int64
          minimum: 0
          type:
          - integer
          - 'null'
      type: object
    Scalar:
      oneOf:
      - type: string
      - format: double
        type: number
      - type: boolean
      - default: null
        type: 'null'
    SearchStats:
      properties:
        images:
          minimum: 0
          type: integer
        pending:
          minimum: 0
          type: integer
        scored:
          description: The rows whose full distance was computed for this answer.
          minimum: 0
          type: integer
        search_ms:
          format: double
          type: number
      required:
      - images
      - pending
      - scored
      - search_ms
      type: object
    Source:
      description: Where a change came from.
      enum:
      - person
      - import
      - prediction
      type: string
    Stats:
      properties:
        cpu:
          description: The instruction set that searches use.
          type: string
        default_descriptor:
          type: string
        descriptors:
          items:
            $ref: '#/components/schemas/DescriptorStats'
          type: array
        images:
          minimum: 0
          type: integer
        limits:
          $ref: '#/components/schemas/LimitStats'
        matching:
          description: Whether `POST /match` works.
          type: boolean
        model:
          oneOf:
          - $ref: '#/components/schemas/ModelStats'
          - type: 'null'
        pending:
          description: The sum of `work`; 0 when rankings and copies have settled.
          minimum: 0
          type: integer
        read_only:
          description: Whether the caller's key is a read key.
          type: boolean
        version:
          type: string
        watched_folder:
          oneOf:
          - $ref: '#/components/schemas/FolderState'
            description: Null unless this server watches a folder for the collection.
          - type: 'null'
        work:
          $ref: '#/components/schemas/Work'
      required:
      - images
      - pending
      - work
      - descriptors
      - default_descriptor
      - model
      - matching
      - watched_folder
      - limits
      - read_only
      - cpu
      - version
      type: object
    SuggestedLabel:
      properties:
        confidence:
          description: The classifier's score for the label, from 0.25 to 1.
          format: float
          type: number
        label:
          type: string
      required:
      - label
      - confidence
      type: object
    Trash:
      properties:
        images:
          items:
            $ref: '#/components/schemas/TrashedImage'
          type: array
        next:
          type:
          - string
          - 'null'
      required:
      - images
      - next
      type: object
    TrashedImage:
      allOf:
      - $ref: '#/components/schemas/Image'
      - properties:
          entry:
            description: Tells it from other trashed images with the same id.
            format: int64
            minimum: 0
            type: integer
          expires:
            description: When it will be erased. Null for one whose file has left the watched folder, and which comes back with it.
            format: date-time
            type:
            - string
            - 'null'
          trashed:
            format: date-time
            type: string
        required:
        - entry
        - trashed
        - expires
        type: object
    Undone:
      description: An image whose edits were taken back in part counts in both.
      properties:
        skipped:
          description: The images in which something stays, because it was changed again or erased since.
          minimum: 0
          type: integer
        undone:
          description: The images in which something was taken back.
          minimum: 0
          type: integer
      required:
      - undone
      - skipped
      type: object
    UploadAnswer:
      properties:
        images:
          description: In the order of the request.
          items:
            $ref: '#/components/schemas/UploadResult'
          type: array
      required:
      - images
      type: object
    UploadForm:
      additionalProperties: false
      properties:
        id:
          description: For a single picture. Without it, the id comes from a hash of the bytes.
          type: string
        image:
          description: One or many pictures.
          items:
            $ref: '#/components/schemas/Binary'
          type: array
        labels:
          description: Added to every picture.
          items:
            type: string
          type: array
        metadata:
          description: Set on every picture; keys that it does not name stay. A list or an object is given as JSON.
          type: string
        replace:
          description: Whether an id that holds another picture takes this one.
          type: boolean
        trash:
          description: 'With `replace`: keeps the picture that gives way in the trash, for 30 days.'
          type: boolean
        vectors:
          description: For a single picture. A list or an object is given as JSON.
          type: string
      required:
      - image
      type: object
    UploadResult:
      properties:
        error:
          oneOf:
          - $ref: '#/components/schemas/Problem'
          - type: 'null'
        id:
          type: string
        status:
          $ref: '#/components/schemas/Outcome'
          description: '`deleted` and `needed` occur only in `POST /import`.'
        updated:
          description: Whether the labels, metadata, `exif` or vectors of an image that was there have changed. `status` speaks of the picture alone.
          type: boolean
      required:
      - id
      - status
      - updated
      type: object
    Vector:
      description: '32-bit numbers: a list, or the base64 of their little-endian bytes, which is shorter and quicker.'
      oneOf:
      - items:
          format: float
          type: number
        type: array
      - type: string
    VectorOrNull:
      oneOf:
      - $ref: '#/components/schemas/Vector'
      - default: null
        type: 'null'
    Vectors:
      additionalProperties:
        $ref: '#/components/schemas/VectorOrNull'
      description: A vector for each of your own descriptors, by its name. Null removes one.
      propertyNames:
        type: string
      type: object
    Work:
      properties:
        comparing:
          description: Images that have yet to be checked for copies.
          minimum: 0
          type: integer
        imports:
          description: Imports that the server itself is running, and changes in a watched folder that it is taking in.
          minimum: 0
          type: integer
        recomputing:
          description: Images that still lack a descriptor.
          minimum: 0
          type: integer
        refits:
          minimum: 0
          type: integer
      required:
      - imports
      - refits
      - recomputing
      - comparing
      type: object
  securitySchemes:
    key:
      scheme: bearer
      type: http
info:
  description: 'Image search with relevance feedback and labels. Ids and labels are percent-encoded in paths. A server that was started with a key needs `Authorization: Bearer KEY`. Every route of a library is also below `/collections/{collection}`; at the root, it is that of the collection `default`.'
  license:
    identifier: MIT OR Apache-2.0
    name: MIT OR Apache-2.0
  title: Lookalike
  version: 0.2.0
openapi: 3.1.0
paths:
  /annotate:
    post:
      operationId: annotate
      requestBody:
        content:
          application/json:
            example:
              add:
              - cat
              ids:
              - cats/1.jpg
            schema:
              $ref: '#/components/schemas/AnnotateRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Annotated'
          description: The images that were annotated
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Add, remove, reject, unreject or confirm labels, on all of the images or none
      tags:
      - Labels
      x-key: full
  /backup:
    get:
      description: At the root and with the server's key, it holds every collection and key. Otherwise it holds this collection alone.
      operationId: backup
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            application/x-tar:
              schema:
                $ref: '#/components/schemas/Binary'
          description: A tar archive
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The whole library at one moment, for `lookalike restore`
      tags:
      - Transfer
      x-key: full
  /collections:
    get:
      operationId: list_collections
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CollectionList'
          description: In the order of their names
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Every collection, with its number of images
      tags:
      - Collections
      x-key: server
  /collections/{collection}:
    delete:
      description: This cannot be undone. `default` always exists.
      operationId: erase_collection
      parameters:
      - example: shop
        in: path
        name: collection
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Erased
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Erase a collection, with its pictures, history and keys
      tags:
      - Collections
      x-key: server
    get:
      description: Its page is at the same path with a `/` at the end.
      operationId: get_collection
      parameters:
      - example: shop
        in: path
        name: collection
        required: true
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Collection'
          description: It exists
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: One collection
      tags:
      - Collections
      x-key: read
    put:
      operationId: create_collection
      parameters:
      - example: shop
        in: path
        name: collection
        required: true
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Collection'
          description: It was there already
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Collection'
          description: Created
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Create a collection
      tags:
      - Collections
      x-key: server
  /collections/{collection}/annotate:
    post:
      operationId: annotate_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              add:
              - cat
              ids:
              - cats/1.jpg
            schema:
              $ref: '#/components/schemas/AnnotateRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Annotated'
          description: The images that were annotated
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Add, remove, reject, unreject or confirm labels, on all of the images or none
      tags:
      - Labels
      x-key: full
  /collections/{collection}/backup:
    get:
      description: At the root and with the server's key, it holds every collection and key. Otherwise it holds this collection alone.
      operationId: backup_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            application/x-tar:
              schema:
                $ref: '#/components/schemas/Binary'
          description: A tar archive
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The whole library at one moment, for `lookalike restore`
      tags:
      - Transfer
      x-key: full
  /collections/{collection}/compact:
    post:
      description: |-
        Answers when no file of the store, and so no later backup, holds anything of the erased images. This happens by
        itself within a day of an erasure. Queries and writes go on meanwhile.
      operationId: compact_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Probe'
          description: It is done
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Wipe out what was erased
      tags:
      - History
      x-key: full
  /collections/{collection}/descriptors/{name}:
    delete:
      description: This cannot be undone. `GET /export?format=npy` saves them first.
      operationId: drop_descriptor_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: clip
        in: path
        name: name
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Erased
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Erase one of your descriptors, with all its vectors
      tags:
      - Vectors
      x-key: full
    put:
      description: If it exists with other dimensions or another metric, the answer is 409. `GET /stats` lists all descriptors.
      operationId: declare_descriptor_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: clip
        in: path
        name: name
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              dimensions: 512
              metric: cosine
            schema:
              $ref: '#/components/schemas/Declaration'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Declared'
          description: It was there already
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Declared'
          description: Created
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Declare a descriptor whose vectors you bring
      tags:
      - Vectors
      x-key: full
  /collections/{collection}/duplicates:
    get:
      description: Each member has been compared with its group's first, pixel by pixel.
      operationId: duplicates_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - description: Groups per page.
        in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: Starts after the group whose first id is this. `next` sets it.
        in: query
        name: after
        required: false
        schema:
          type: string
      - description: Groups edited copies too, as `POST /match` finds them. The first such request starts the search for them.
        in: query
        name: edited
        required: false
        schema:
          type: boolean
      - description: A filter as JSON. It keeps the groups that have a matching member.
        in: query
        name: filter
        required: false
        schema:
          type: string
      - description: The most seconds to wait for images that are still being compared.
        in: query
        name: wait
        required: false
        schema:
          default: 600
          format: int32
          maximum: 65535
          minimum: 0
          type: integer
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Duplicates'
          description: A page of groups
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: 'Groups of duplicates: the same picture in another size, format or quality'
      tags:
      - Copies
      x-key: read
  /collections/{collection}/duplicates/dismiss:
    post:
      description: They are then never in one group, nor marked as each other's duplicates, for as long as they keep their pictures.
      operationId: dismiss_duplicates_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              ids:
              - cats/1.jpg
              - cats/2.jpg
            schema:
              $ref: '#/components/schemas/Dismissed'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Dismissed'
          description: The same ids
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Say that no two of some images are copies
      tags:
      - Copies
      x-key: full
  /collections/{collection}/duplicates/merge:
    post:
      description: |-
        The others' labels, rejections and metadata pass to it, and they go to the trash. Where they conflict, the kept image
        wins, and then the earlier in `ids`. If any is not its duplicate, the answer is 409 and nothing changes.
      operationId: merge_duplicates_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              ids:
              - cats/1-small.jpg
              keep: cats/1.jpg
            schema:
              $ref: '#/components/schemas/MergeRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MergeAnswer'
          description: What was done
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Keep one of some duplicates
      tags:
      - Copies
      x-key: full
  /collections/{collection}/export:
    get:
      description: |-
        `lookalike import` reads each format back unchanged. `npy` is a matrix of 32-bit numbers with a row for each line of
        `jsonl`, and NaN where an image has no vector.
      operationId: export_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - in: query
        name: format
        required: false
        schema:
          $ref: '#/components/schemas/ExportFormat'
      - description: 'For `npy`: whose vectors.'
        in: query
        name: descriptor
        required: false
        schema:
          type: string
      - description: A filter as JSON.
        in: query
        name: filter
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            application/x-ndjson:
              schema:
                type: string
            text/csv:
              schema:
                type: string
          description: A line or a row for each image
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Every id with its labels and metadata, or one descriptor's vectors
      tags:
      - Transfer
      x-key: full
  /collections/{collection}/feedback:
    post:
      description: |-
        Starts a new search that carries all judgements so far; the last one of an image counts. The earlier search stays
        valid, so going back is undo. Options that are given replace the earlier ones.
      operationId: feedback_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              irrelevant:
              - dogs/1.jpg
              relevant:
              - cats/2.jpg
              search_id: 5f0c2a9e41d7483bb6e19a0d7c3f8e24
            schema:
              $ref: '#/components/schemas/FeedbackRequest'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/FeedbackForm'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page'
          description: The new search's first page
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Refine a search with judgements
      tags:
      - Search
      x-key: read
  /collections/{collection}/history:
    get:
      operationId: list_changes_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: Starts with the change before this one. `next` sets it.
        in: query
        name: before
        required: false
        schema:
          format: uint64
          minimum: 0
          type: integer
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/History'
          description: A page of changes
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The changes that can be undone, the newest first
      tags:
      - History
      x-key: full
  /collections/{collection}/history/{id}/undo:
    post:
      description: A label or a key that something later changed again is left alone. The undo is a change too, and can be undone.
      operationId: undo_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: '42'
        in: path
        name: id
        required: true
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Undone'
          description: How much was taken back
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Take a change back
      tags:
      - History
      x-key: full
  /collections/{collection}/images:
    delete:
      operationId: delete_images_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - description: A filter as JSON. One that sets no condition is refused.
        example: '{"labels": ["blurred"]}'
        in: query
        name: filter
        required: true
        schema:
          type: string
      - description: Keeps them in the trash for 30 days, as one change.
        in: query
        name: trash
        required: false
        schema:
          type: boolean
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Deleted'
          description: How many there were
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Erase all images that match a filter, or move them to the trash
      tags:
      - Images
      x-key: full
    get:
      operationId: list_images_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: Starts after this id. `next` sets it.
        in: query
        name: after
        required: false
        schema:
          type: string
      - description: With `sort`, where that image stood. `next` sets it.
        in: query
        name: after_value
        required: false
        schema:
          type: string
      - description: A metadata key to sort by, or one of `exif`, as in `exif.taken`. Images without it come last, and ties go by id.
        in: query
        name: sort
        required: false
        schema:
          type: string
      - in: query
        name: order
        required: false
        schema:
          enum:
          - asc
          - desc
          type: string
      - description: 'Orders ids as people read them: `2.jpg` before `10.jpg`, and `a` before `B`.'
        in: query
        name: natural
        required: false
        schema:
          type: boolean
      - description: How many images to pass over, to jump to a page.
        in: query
        name: offset
        required: false
        schema:
          default: 0
          format: uint32
          maximum: 4294967295
          minimum: 0
          type: integer
      - description: A filter as JSON.
        in: query
        name: filter
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ImageList'
          description: A page of images
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: List images, in the order of their ids or of a key
      tags:
      - Images
      x-key: read
  /collections/{collection}/images/{id}:
    delete:
      description: An erasure cannot be undone. The file goes too, unless another id shares it, and so do the image's earlier pictures.
      operationId: delete_image_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - description: Keeps it in the trash for 30 days, with its labels and metadata.
        in: query
        name: trash
        required: false
        schema:
          type: boolean
      responses:
        '204':
          description: Removed
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Erase an image, or move it to the trash
      tags:
      - Images
      x-key: full
    get:
      operationId: get_image_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - description: For `suggested_labels`. By default `combined`, or `neural` once it covers the library.
        in: query
        name: descriptor
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Image'
          description: The record
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: An image's record, with the labels that its neighbours suggest
      tags:
      - Images
      x-key: read
    patch:
      operationId: patch_image_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              metadata:
                price: 5
            schema:
              oneOf:
              - $ref: '#/components/schemas/Patch'
              - type: 'null'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Image'
          description: The record as it is now
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Change metadata, labels or vectors with a JSON merge patch
      tags:
      - Images
      x-key: full
    put:
      description: Its labels and metadata stay.
      operationId: put_image_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - in: query
        name: filename
        required: false
        schema:
          type: string
      - description: Added to the labels that the image has.
        in: query
        name: labels
        required: false
        schema:
          items:
            type: string
          type: array
      - description: A JSON object; keys that it does not name stay.
        in: query
        name: metadata
        required: false
        schema:
          type: string
      - description: Keeps the picture that gives way in the trash, for 30 days. Otherwise it is erased.
        in: query
        name: trash
        required: false
        schema:
          type: boolean
      requestBody:
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/Binary'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UploadResult'
          description: Replaced or unchanged
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UploadResult'
          description: Created
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Create or replace a picture
      tags:
      - Images
      x-key: full
  /collections/{collection}/images/{id}/file:
    get:
      operationId: file_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      responses:
        '200':
          content:
            application/dicom:
              schema:
                $ref: '#/components/schemas/Binary'
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            image/*:
              schema:
                $ref: '#/components/schemas/Binary'
          description: The original, with its true type
        '304':
          description: It has not changed
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The bytes as uploaded
      tags:
      - Images
      x-key: full
  /collections/{collection}/images/{id}/regions:
    get:
      operationId: regions_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            image/png:
              schema:
                $ref: '#/components/schemas/Binary'
          description: The regions
        '304':
          description: They have not changed
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The FLICM segmentation, each region in its mean colour
      tags:
      - Images
      x-key: read
  /collections/{collection}/images/{id}/similar:
    get:
      operationId: similar_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - description: Hits per page.
        in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: By default `classic`, or `neural` once it covers the library.
        in: query
        name: descriptor
        required: false
        schema:
          type: string
      - in: query
        name: algorithm
        required: false
        schema:
          $ref: '#/components/schemas/Algorithm'
      - description: Applies before ranking. In a URL or a form, it is JSON.
        in: query
        name: filter
        required: false
        schema:
          type: string
      - description: Ends the list at this distance.
        in: query
        name: max_distance
        required: false
        schema:
          format: float
          type: number
      - description: 'A metadata key: only the best hit for each of its values, leaving out the query image''s own.'
        in: query
        name: group_by
        required: false
        schema:
          type: string
      - description: '`[left, top, width, height]`, as fractions of the upright picture.'
        in: query
        name: crop
        required: false
        schema:
          type: string
      - description: Moves up the images that share labels with the query's nearest labelled neighbours.
        in: query
        name: use_labels
        required: false
        schema:
          type: boolean
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page'
          description: The first page
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Search by a stored image, as a plain GET
      tags:
      - Search
      x-key: read
  /collections/{collection}/images/{id}/thumbnail:
    get:
      operationId: thumbnail_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - description: The longer side in pixels. A picture is never enlarged.
        in: query
        name: size
        required: false
        schema:
          default: 384
          format: int32
          maximum: 4096
          minimum: 1
          type: integer
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            image/jpeg:
              schema:
                $ref: '#/components/schemas/Binary'
          description: The preview
        '304':
          description: It has not changed
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: An upright sRGB preview without the original's metadata
      tags:
      - Images
      x-key: read
  /collections/{collection}/import:
    post:
      description: |-
        Send the entries with their hashes first. Labels, metadata and vectors are applied to the pictures that are there, and the
        others answer `needed`; send those again as multipart, with their pictures.
      operationId: import_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              entries:
              - id: cats/1.jpg
                labels:
                - cat
            schema:
              $ref: '#/components/schemas/ImportRequest'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/ImportForm'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UploadAnswer'
          description: A result for each entry
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Add or update many images under ids of your own
      tags:
      - Transfer
      x-key: full
  /collections/{collection}/labels:
    get:
      operationId: list_labels_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - description: A filter as JSON. Only the images that match are counted.
        in: query
        name: filter
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Labels'
          description: The labels in order
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Every label, with its number of images
      tags:
      - Labels
      x-key: read
  /collections/{collection}/labels/{label}:
    patch:
      operationId: rename_label_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cat
        in: path
        name: label
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              name: kitten
            schema:
              $ref: '#/components/schemas/Rename'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/LabelCount'
          description: The new name, and how many images moved to it
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Rename a label, or merge it into another
      tags:
      - Labels
      x-key: full
  /collections/{collection}/labels/{label}/suggestions:
    get:
      description: |-
        Those that have it or have rejected it are left out. The descriptor is by default `combined`, or `neural` once it
        covers the library.
      operationId: suggestions_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cat
        in: path
        name: label
        required: true
        schema:
          type: string
      - description: Hits per page.
        in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: By default `classic`, or `neural` once it covers the library.
        in: query
        name: descriptor
        required: false
        schema:
          type: string
      - in: query
        name: algorithm
        required: false
        schema:
          $ref: '#/components/schemas/Algorithm'
      - description: Applies before ranking. In a URL or a form, it is JSON.
        in: query
        name: filter
        required: false
        schema:
          type: string
      - description: Ends the list at this distance.
        in: query
        name: max_distance
        required: false
        schema:
          format: float
          type: number
      - description: 'A metadata key: only the best hit for each of its values, leaving out the query image''s own.'
        in: query
        name: group_by
        required: false
        schema:
          type: string
      - description: '`[left, top, width, height]`, as fractions of the upright picture.'
        in: query
        name: crop
        required: false
        schema:
          type: string
      - description: Moves up the images that share labels with the query's nearest labelled neighbours.
        in: query
        name: use_labels
        required: false
        schema:
          type: boolean
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page'
          description: The first page
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The images most likely to deserve a label
      tags:
      - Labels
      x-key: read
  /collections/{collection}/match:
    post:
      description: The subject is a multipart `image` part, a raw picture as the body, or `id`. Options can also be URL parameters.
      operationId: match_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              id: cats/1.jpg
            schema:
              $ref: '#/components/schemas/MatchRequest'
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/Binary'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/MatchForm'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Matches'
          description: The matches
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Find a picture's copies, also cropped, turned, mirrored, framed, written on or recoloured
      tags:
      - Copies
      x-key: read
  /collections/{collection}/metrics:
    get:
      description: Those of the whole server are only at the root, and only for its own keys.
      operationId: metrics_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      responses:
        '200':
          content:
            application/openmetrics-text:
              schema:
                type: string
            text/plain:
              schema:
                type: string
          description: OpenMetrics text
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Metrics for Prometheus
      tags:
      - Service
      x-key: read
  /collections/{collection}/predictions:
    get:
      operationId: list_predictions_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - description: |-
          `ask`: the pictures whose labels would teach the most. `sure`: all that have none of the classes, the surest first.
          `suspect`: labelled ones that seem to belong to another class.
        example: ask
        in: query
        name: queue
        required: true
        schema:
          enum:
          - ask
          - sure
          - suspect
          type: string
      - in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: The classes, which exclude each other; by default all labels. Repeat it, or give a JSON array.
        in: query
        name: labels
        required: false
        schema:
          items:
            type: string
          type: array
      - description: A filter as JSON, for the pictures to list. Labels are learnt from the whole library.
        in: query
        name: filter
        required: false
        schema:
          type: string
      - description: By default `combined`, or `neural` once it covers the library.
        in: query
        name: descriptor
        required: false
        schema:
          type: string
      - description: 'For `sure` and `suspect`: only the pictures that seem to be of this class.'
        in: query
        name: label
        required: false
        schema:
          type: string
      - description: 'For `sure` and `suspect`: ends the list there.'
        in: query
        name: min_confidence
        required: false
        schema:
          format: float
          maximum: 1
          minimum: 0
          type: number
      - description: Where the page starts. `next` sets it.
        in: query
        name: after
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Predictions'
          description: A page of the queue
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: What to label next, what the labels so far predict, or which of them seem wrong
      tags:
      - Labels
      x-key: read
  /collections/{collection}/predictions/accept:
    post:
      description: That is one change. The labels are marked as predicted, and nothing is learnt from them until a person gives them too.
      operationId: accept_predictions_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              min_confidence: 0.9
            schema:
              $ref: '#/components/schemas/AcceptRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Accepted'
          description: How many were labelled
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Give each picture of the `sure` queue its label, if its confidence is high enough
      tags:
      - Labels
      x-key: full
  /collections/{collection}/preview:
    post:
      description: It shows the picture as a search sees it, so a `crop` that is drawn on it cuts what it seems to.
      operationId: preview_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - description: The longer side in pixels. A picture is never enlarged.
        in: query
        name: size
        required: false
        schema:
          default: 384
          format: int32
          maximum: 4096
          minimum: 1
          type: integer
      requestBody:
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/Binary'
        required: true
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            image/jpeg:
              schema:
                $ref: '#/components/schemas/Binary'
          description: The preview
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: A preview of a picture that is not stored
      tags:
      - Images
      x-key: read
  /collections/{collection}/query:
    post:
      description: |-
        The subject is a multipart `image` part, a raw picture as the body, or `id`, `label`, `text` or `vector`. Options
        can also be URL parameters.
      operationId: query_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              id: cats/1.jpg
            schema:
              $ref: '#/components/schemas/QueryRequest'
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/Binary'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/QueryForm'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page'
          description: The first page
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Start a search
      tags:
      - Search
      x-key: read
  /collections/{collection}/query/batch:
    post:
      description: Each query is the JSON of `POST /query`, and gets its own first page or its own problem.
      operationId: query_batch_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              queries:
              - id: cats/1.jpg
              - label: cat
            schema:
              $ref: '#/components/schemas/BatchRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BatchAnswer'
          description: A result for each query
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Start many searches, on all cores
      tags:
      - Search
      x-key: read
  /collections/{collection}/query/{search_id}:
    get:
      description: Pages continue one ranking, whatever was written meanwhile. A deletion makes a served page shorter and shifts nothing.
      operationId: page_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: 5f0c2a9e41d7483bb6e19a0d7c3f8e24
        in: path
        name: search_id
        required: true
        schema:
          type: string
      - in: query
        name: page
        required: false
        schema:
          default: 1
          minimum: 1
          type: integer
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page'
          description: The page; past the end it has no hits
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: A page of a search
      tags:
      - Search
      x-key: read
  /collections/{collection}/refit:
    post:
      description: This happens by itself once a quarter of the library has changed. `pending` in `GET /stats` is 0 when it is done.
      operationId: refit_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      responses:
        '202':
          description: It runs in the background
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Fit the normalisers to the library as it is now
      tags:
      - Transfer
      x-key: full
  /collections/{collection}/stats:
    get:
      operationId: stats_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Stats'
          description: The state now
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The library's size, descriptors and background work
      tags:
      - Service
      x-key: read
  /collections/{collection}/trash:
    delete:
      operationId: empty_trash_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      responses:
        '204':
          description: It is empty
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Erase all that the trash holds
      tags:
      - History
      x-key: full
    get:
      operationId: list_trash_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: Where the page starts. `next` sets it.
        in: query
        name: before
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Trash'
          description: A page of images
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The trashed and replaced pictures, the latest first
      tags:
      - History
      x-key: full
  /collections/{collection}/trash/{id}:
    delete:
      operationId: erase_trashed_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - description: Which of several trashed images with this id; by default the latest.
        in: query
        name: entry
        required: false
        schema:
          format: int64
          minimum: 0
          type: integer
      responses:
        '204':
          description: Erased
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Erase one trashed image, with its earlier pictures
      tags:
      - History
      x-key: full
  /collections/{collection}/trash/{id}/restore:
    post:
      description: If its id has been taken meanwhile, the answer is 409; give another in `as`.
      operationId: restore_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              as: cats/1-again.jpg
            schema:
              oneOf:
              - $ref: '#/components/schemas/Restore'
              - type: 'null'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Image'
          description: The record
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Bring an image back, with its labels and metadata
      tags:
      - History
      x-key: full
  /collections/{collection}/trash/{id}/thumbnail:
    get:
      operationId: trashed_thumbnail_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - description: Which of several trashed images with this id; by default the latest.
        in: query
        name: entry
        required: false
        schema:
          format: int64
          minimum: 0
          type: integer
      - description: The longer side in pixels.
        in: query
        name: size
        required: false
        schema:
          default: 384
          format: int32
          maximum: 4096
          minimum: 1
          type: integer
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            image/jpeg:
              schema:
                $ref: '#/components/schemas/Binary'
          description: The preview
        '304':
          description: It has not changed
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: A preview of a trashed picture
      tags:
      - History
      x-key: full
  /collections/{collection}/upload:
    post:
      description: They are on disk and searchable when this answers. If none succeeds, the answer is the first one's error.
      operationId: upload_in_collection
      parameters:
      - in: path
        name: collection
        required: true
        schema:
          type: string
      requestBody:
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/UploadForm'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UploadAnswer'
          description: A result for each picture
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Add one or many pictures
      tags:
      - Images
      x-key: full
  /compact:
    post:
      description: |-
        Answers when no file of the store, and so no later backup, holds anything of the erased images. This happens by
        itself within a day of an erasure. Queries and writes go on meanwhile.
      operationId: compact
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Probe'
          description: It is done
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Wipe out what was erased
      tags:
      - History
      x-key: full
  /descriptors/{name}:
    delete:
      description: This cannot be undone. `GET /export?format=npy` saves them first.
      operationId: drop_descriptor
      parameters:
      - example: clip
        in: path
        name: name
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Erased
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Erase one of your descriptors, with all its vectors
      tags:
      - Vectors
      x-key: full
    put:
      description: If it exists with other dimensions or another metric, the answer is 409. `GET /stats` lists all descriptors.
      operationId: declare_descriptor
      parameters:
      - example: clip
        in: path
        name: name
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              dimensions: 512
              metric: cosine
            schema:
              $ref: '#/components/schemas/Declaration'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Declared'
          description: It was there already
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Declared'
          description: Created
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Declare a descriptor whose vectors you bring
      tags:
      - Vectors
      x-key: full
  /duplicates:
    get:
      description: Each member has been compared with its group's first, pixel by pixel.
      operationId: duplicates
      parameters:
      - description: Groups per page.
        in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: Starts after the group whose first id is this. `next` sets it.
        in: query
        name: after
        required: false
        schema:
          type: string
      - description: Groups edited copies too, as `POST /match` finds them. The first such request starts the search for them.
        in: query
        name: edited
        required: false
        schema:
          type: boolean
      - description: A filter as JSON. It keeps the groups that have a matching member.
        in: query
        name: filter
        required: false
        schema:
          type: string
      - description: The most seconds to wait for images that are still being compared.
        in: query
        name: wait
        required: false
        schema:
          default: 600
          format: int32
          maximum: 65535
          minimum: 0
          type: integer
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Duplicates'
          description: A page of groups
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: 'Groups of duplicates: the same picture in another size, format or quality'
      tags:
      - Copies
      x-key: read
  /duplicates/dismiss:
    post:
      description: They are then never in one group, nor marked as each other's duplicates, for as long as they keep their pictures.
      operationId: dismiss_duplicates
      requestBody:
        content:
          application/json:
            example:
              ids:
              - cats/1.jpg
              - cats/2.jpg
            schema:
              $ref: '#/components/schemas/Dismissed'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Dismissed'
          description: The same ids
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Say that no two of some images are copies
      tags:
      - Copies
      x-key: full
  /duplicates/merge:
    post:
      description: |-
        The others' labels, rejections and metadata pass to it, and they go to the trash. Where they conflict, the kept image
        wins, and then the earlier in `ids`. If any is not its duplicate, the answer is 409 and nothing changes.
      operationId: merge_duplicates
      requestBody:
        content:
          application/json:
            example:
              ids:
              - cats/1-small.jpg
              keep: cats/1.jpg
            schema:
              $ref: '#/components/schemas/MergeRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MergeAnswer'
          description: What was done
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Keep one of some duplicates
      tags:
      - Copies
      x-key: full
  /export:
    get:
      description: |-
        `lookalike import` reads each format back unchanged. `npy` is a matrix of 32-bit numbers with a row for each line of
        `jsonl`, and NaN where an image has no vector.
      operationId: export
      parameters:
      - in: query
        name: format
        required: false
        schema:
          $ref: '#/components/schemas/ExportFormat'
      - description: 'For `npy`: whose vectors.'
        in: query
        name: descriptor
        required: false
        schema:
          type: string
      - description: A filter as JSON.
        in: query
        name: filter
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            application/x-ndjson:
              schema:
                type: string
            text/csv:
              schema:
                type: string
          description: A line or a row for each image
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Every id with its labels and metadata, or one descriptor's vectors
      tags:
      - Transfer
      x-key: full
  /feedback:
    post:
      description: |-
        Starts a new search that carries all judgements so far; the last one of an image counts. The earlier search stays
        valid, so going back is undo. Options that are given replace the earlier ones.
      operationId: feedback
      requestBody:
        content:
          application/json:
            example:
              irrelevant:
              - dogs/1.jpg
              relevant:
              - cats/2.jpg
              search_id: 5f0c2a9e41d7483bb6e19a0d7c3f8e24
            schema:
              $ref: '#/components/schemas/FeedbackRequest'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/FeedbackForm'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page'
          description: The new search's first page
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Refine a search with judgements
      tags:
      - Search
      x-key: read
  /healthz:
    get:
      operationId: healthz
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Probe'
          description: It is
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      summary: Whether the process is alive
      tags:
      - Service
  /history:
    get:
      operationId: list_changes
      parameters:
      - in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: Starts with the change before this one. `next` sets it.
        in: query
        name: before
        required: false
        schema:
          format: uint64
          minimum: 0
          type: integer
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/History'
          description: A page of changes
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The changes that can be undone, the newest first
      tags:
      - History
      x-key: full
  /history/{id}/undo:
    post:
      description: A label or a key that something later changed again is left alone. The undo is a change too, and can be undone.
      operationId: undo
      parameters:
      - example: '42'
        in: path
        name: id
        required: true
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Undone'
          description: How much was taken back
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Take a change back
      tags:
      - History
      x-key: full
  /images:
    delete:
      operationId: delete_images
      parameters:
      - description: A filter as JSON. One that sets no condition is refused.
        example: '{"labels": ["blurred"]}'
        in: query
        name: filter
        required: true
        schema:
          type: string
      - description: Keeps them in the trash for 30 days, as one change.
        in: query
        name: trash
        required: false
        schema:
          type: boolean
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Deleted'
          description: How many there were
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Erase all images that match a filter, or move them to the trash
      tags:
      - Images
      x-key: full
    get:
      operationId: list_images
      parameters:
      - in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: Starts after this id. `next` sets it.
        in: query
        name: after
        required: false
        schema:
          type: string
      - description: With `sort`, where that image stood. `next` sets it.
        in: query
        name: after_value
        required: false
        schema:
          type: string
      - description: A metadata key to sort by, or one of `exif`, as in `exif.taken`. Images without it come last, and ties go by id.
        in: query
        name: sort
        required: false
        schema:
          type: string
      - in: query
        name: order
        required: false
        schema:
          enum:
          - asc
          - desc
          type: string
      - description: 'Orders ids as people read them: `2.jpg` before `10.jpg`, and `a` before `B`.'
        in: query
        name: natural
        required: false
        schema:
          type: boolean
      - description: How many images to pass over, to jump to a page.
        in: query
        name: offset
        required: false
        schema:
          default: 0
          format: uint32
          maximum: 4294967295
          minimum: 0
          type: integer
      - description: A filter as JSON.
        in: query
        name: filter
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ImageList'
          description: A page of images
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: List images, in the order of their ids or of a key
      tags:
      - Images
      x-key: read
  /images/{id}:
    delete:
      description: An erasure cannot be undone. The file goes too, unless another id shares it, and so do the image's earlier pictures.
      operationId: delete_image
      parameters:
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - description: Keeps it in the trash for 30 days, with its labels and metadata.
        in: query
        name: trash
        required: false
        schema:
          type: boolean
      responses:
        '204':
          description: Removed
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Erase an image, or move it to the trash
      tags:
      - Images
      x-key: full
    get:
      operationId: get_image
      parameters:
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - description: For `suggested_labels`. By default `combined`, or `neural` once it covers the library.
        in: query
        name: descriptor
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Image'
          description: The record
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: An image's record, with the labels that its neighbours suggest
      tags:
      - Images
      x-key: read
    patch:
      operationId: patch_image
      parameters:
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              metadata:
                price: 5
            schema:
              oneOf:
              - $ref: '#/components/schemas/Patch'
              - type: 'null'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Image'
          description: The record as it is now
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Change metadata, labels or vectors with a JSON merge patch
      tags:
      - Images
      x-key: full
    put:
      description: Its labels and metadata stay.
      operationId: put_image
      parameters:
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - in: query
        name: filename
        required: false
        schema:
          type: string
      - description: Added to the labels that the image has.
        in: query
        name: labels
        required: false
        schema:
          items:
            type: string
          type: array
      - description: A JSON object; keys that it does not name stay.
        in: query
        name: metadata
        required: false
        schema:
          type: string
      - description: Keeps the picture that gives way in the trash, for 30 days. Otherwise it is erased.
        in: query
        name: trash
        required: false
        schema:
          type: boolean
      requestBody:
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/Binary'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UploadResult'
          description: Replaced or unchanged
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UploadResult'
          description: Created
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Create or replace a picture
      tags:
      - Images
      x-key: full
  /images/{id}/file:
    get:
      operationId: file
      parameters:
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      responses:
        '200':
          content:
            application/dicom:
              schema:
                $ref: '#/components/schemas/Binary'
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            image/*:
              schema:
                $ref: '#/components/schemas/Binary'
          description: The original, with its true type
        '304':
          description: It has not changed
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The bytes as uploaded
      tags:
      - Images
      x-key: full
  /images/{id}/regions:
    get:
      operationId: regions
      parameters:
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            image/png:
              schema:
                $ref: '#/components/schemas/Binary'
          description: The regions
        '304':
          description: They have not changed
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The FLICM segmentation, each region in its mean colour
      tags:
      - Images
      x-key: read
  /images/{id}/similar:
    get:
      operationId: similar
      parameters:
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - description: Hits per page.
        in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: By default `classic`, or `neural` once it covers the library.
        in: query
        name: descriptor
        required: false
        schema:
          type: string
      - in: query
        name: algorithm
        required: false
        schema:
          $ref: '#/components/schemas/Algorithm'
      - description: Applies before ranking. In a URL or a form, it is JSON.
        in: query
        name: filter
        required: false
        schema:
          type: string
      - description: Ends the list at this distance.
        in: query
        name: max_distance
        required: false
        schema:
          format: float
          type: number
      - description: 'A metadata key: only the best hit for each of its values, leaving out the query image''s own.'
        in: query
        name: group_by
        required: false
        schema:
          type: string
      - description: '`[left, top, width, height]`, as fractions of the upright picture.'
        in: query
        name: crop
        required: false
        schema:
          type: string
      - description: Moves up the images that share labels with the query's nearest labelled neighbours.
        in: query
        name: use_labels
        required: false
        schema:
          type: boolean
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page'
          description: The first page
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Search by a stored image, as a plain GET
      tags:
      - Search
      x-key: read
  /images/{id}/thumbnail:
    get:
      operationId: thumbnail
      parameters:
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - description: The longer side in pixels. A picture is never enlarged.
        in: query
        name: size
        required: false
        schema:
          default: 384
          format: int32
          maximum: 4096
          minimum: 1
          type: integer
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            image/jpeg:
              schema:
                $ref: '#/components/schemas/Binary'
          description: The preview
        '304':
          description: It has not changed
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: An upright sRGB preview without the original's metadata
      tags:
      - Images
      x-key: read
  /import:
    post:
      description: |-
        Send the entries with their hashes first. Labels, metadata and vectors are applied to the pictures that are there, and the
        others answer `needed`; send those again as multipart, with their pictures.
      operationId: import
      requestBody:
        content:
          application/json:
            example:
              entries:
              - id: cats/1.jpg
                labels:
                - cat
            schema:
              $ref: '#/components/schemas/ImportRequest'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/ImportForm'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UploadAnswer'
          description: A result for each entry
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Add or update many images under ids of your own
      tags:
      - Transfer
      x-key: full
  /keys:
    get:
      operationId: list_keys
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/KeyList'
          description: The oldest first
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Every key, without its secret
      tags:
      - Collections
      x-key: server
    post:
      description: Every server honours it within a second.
      operationId: create_key
      requestBody:
        content:
          application/json:
            example:
              access: read
              collection: default
              name: shop front
            schema:
              $ref: '#/components/schemas/KeyRequest'
        required: true
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewKey'
          description: The key
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Make a key for one collection
      tags:
      - Collections
      x-key: server
  /keys/{id}:
    delete:
      description: Every server refuses it within a second.
      operationId: revoke_key
      parameters:
      - example: '42'
        in: path
        name: id
        required: true
        schema:
          type: string
      responses:
        '204':
          description: Revoked
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Revoke a key
      tags:
      - Collections
      x-key: server
  /labels:
    get:
      operationId: list_labels
      parameters:
      - description: A filter as JSON. Only the images that match are counted.
        in: query
        name: filter
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Labels'
          description: The labels in order
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Every label, with its number of images
      tags:
      - Labels
      x-key: read
  /labels/{label}:
    patch:
      operationId: rename_label
      parameters:
      - example: cat
        in: path
        name: label
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              name: kitten
            schema:
              $ref: '#/components/schemas/Rename'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/LabelCount'
          description: The new name, and how many images moved to it
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Rename a label, or merge it into another
      tags:
      - Labels
      x-key: full
  /labels/{label}/suggestions:
    get:
      description: |-
        Those that have it or have rejected it are left out. The descriptor is by default `combined`, or `neural` once it
        covers the library.
      operationId: suggestions
      parameters:
      - example: cat
        in: path
        name: label
        required: true
        schema:
          type: string
      - description: Hits per page.
        in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: By default `classic`, or `neural` once it covers the library.
        in: query
        name: descriptor
        required: false
        schema:
          type: string
      - in: query
        name: algorithm
        required: false
        schema:
          $ref: '#/components/schemas/Algorithm'
      - description: Applies before ranking. In a URL or a form, it is JSON.
        in: query
        name: filter
        required: false
        schema:
          type: string
      - description: Ends the list at this distance.
        in: query
        name: max_distance
        required: false
        schema:
          format: float
          type: number
      - description: 'A metadata key: only the best hit for each of its values, leaving out the query image''s own.'
        in: query
        name: group_by
        required: false
        schema:
          type: string
      - description: '`[left, top, width, height]`, as fractions of the upright picture.'
        in: query
        name: crop
        required: false
        schema:
          type: string
      - description: Moves up the images that share labels with the query's nearest labelled neighbours.
        in: query
        name: use_labels
        required: false
        schema:
          type: boolean
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page'
          description: The first page
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The images most likely to deserve a label
      tags:
      - Labels
      x-key: read
  /match:
    post:
      description: The subject is a multipart `image` part, a raw picture as the body, or `id`. Options can also be URL parameters.
      operationId: match
      requestBody:
        content:
          application/json:
            example:
              id: cats/1.jpg
            schema:
              $ref: '#/components/schemas/MatchRequest'
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/Binary'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/MatchForm'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Matches'
          description: The matches
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Find a picture's copies, also cropped, turned, mirrored, framed, written on or recoloured
      tags:
      - Copies
      x-key: read
  /metrics:
    get:
      description: Those of the whole server are only at the root, and only for its own keys.
      operationId: metrics
      responses:
        '200':
          content:
            application/openmetrics-text:
              schema:
                type: string
            text/plain:
              schema:
                type: string
          description: OpenMetrics text
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Metrics for Prometheus
      tags:
      - Service
      x-key: read
  /predictions:
    get:
      operationId: list_predictions
      parameters:
      - description: |-
          `ask`: the pictures whose labels would teach the most. `sure`: all that have none of the classes, the surest first.
          `suspect`: labelled ones that seem to belong to another class.
        example: ask
        in: query
        name: queue
        required: true
        schema:
          enum:
          - ask
          - sure
          - suspect
          type: string
      - in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: The classes, which exclude each other; by default all labels. Repeat it, or give a JSON array.
        in: query
        name: labels
        required: false
        schema:
          items:
            type: string
          type: array
      - description: A filter as JSON, for the pictures to list. Labels are learnt from the whole library.
        in: query
        name: filter
        required: false
        schema:
          type: string
      - description: By default `combined`, or `neural` once it covers the library.
        in: query
        name: descriptor
        required: false
        schema:
          type: string
      - description: 'For `sure` and `suspect`: only the pictures that seem to be of this class.'
        in: query
        name: label
        required: false
        schema:
          type: string
      - description: 'For `sure` and `suspect`: ends the list there.'
        in: query
        name: min_confidence
        required: false
        schema:
          format: float
          maximum: 1
          minimum: 0
          type: number
      - description: Where the page starts. `next` sets it.
        in: query
        name: after
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Predictions'
          description: A page of the queue
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: What to label next, what the labels so far predict, or which of them seem wrong
      tags:
      - Labels
      x-key: read
  /predictions/accept:
    post:
      description: That is one change. The labels are marked as predicted, and nothing is learnt from them until a person gives them too.
      operationId: accept_predictions
      requestBody:
        content:
          application/json:
            example:
              min_confidence: 0.9
            schema:
              $ref: '#/components/schemas/AcceptRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Accepted'
          description: How many were labelled
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Give each picture of the `sure` queue its label, if its confidence is high enough
      tags:
      - Labels
      x-key: full
  /preview:
    post:
      description: It shows the picture as a search sees it, so a `crop` that is drawn on it cuts what it seems to.
      operationId: preview
      parameters:
      - description: The longer side in pixels. A picture is never enlarged.
        in: query
        name: size
        required: false
        schema:
          default: 384
          format: int32
          maximum: 4096
          minimum: 1
          type: integer
      requestBody:
        content:
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/Binary'
        required: true
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            image/jpeg:
              schema:
                $ref: '#/components/schemas/Binary'
          description: The preview
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: A preview of a picture that is not stored
      tags:
      - Images
      x-key: read
  /query:
    post:
      description: |-
        The subject is a multipart `image` part, a raw picture as the body, or `id`, `label`, `text` or `vector`. Options
        can also be URL parameters.
      operationId: query
      requestBody:
        content:
          application/json:
            example:
              id: cats/1.jpg
            schema:
              $ref: '#/components/schemas/QueryRequest'
          application/octet-stream:
            schema:
              $ref: '#/components/schemas/Binary'
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/QueryForm'
        required: false
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page'
          description: The first page
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Start a search
      tags:
      - Search
      x-key: read
  /query/batch:
    post:
      description: Each query is the JSON of `POST /query`, and gets its own first page or its own problem.
      operationId: query_batch
      requestBody:
        content:
          application/json:
            example:
              queries:
              - id: cats/1.jpg
              - label: cat
            schema:
              $ref: '#/components/schemas/BatchRequest'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BatchAnswer'
          description: A result for each query
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Start many searches, on all cores
      tags:
      - Search
      x-key: read
  /query/{search_id}:
    get:
      description: Pages continue one ranking, whatever was written meanwhile. A deletion makes a served page shorter and shifts nothing.
      operationId: page
      parameters:
      - example: 5f0c2a9e41d7483bb6e19a0d7c3f8e24
        in: path
        name: search_id
        required: true
        schema:
          type: string
      - in: query
        name: page
        required: false
        schema:
          default: 1
          minimum: 1
          type: integer
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page'
          description: The page; past the end it has no hits
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: A page of a search
      tags:
      - Search
      x-key: read
  /readyz:
    get:
      operationId: readyz
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Probe'
          description: It is
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      summary: Whether the library is loaded and its store answers
      tags:
      - Service
  /refit:
    post:
      description: This happens by itself once a quarter of the library has changed. `pending` in `GET /stats` is 0 when it is done.
      operationId: refit
      responses:
        '202':
          description: It runs in the background
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Fit the normalisers to the library as it is now
      tags:
      - Transfer
      x-key: full
  /stats:
    get:
      operationId: stats
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Stats'
          description: The state now
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The library's size, descriptors and background work
      tags:
      - Service
      x-key: read
  /trash:
    delete:
      operationId: empty_trash
      responses:
        '204':
          description: It is empty
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Erase all that the trash holds
      tags:
      - History
      x-key: full
    get:
      operationId: list_trash
      parameters:
      - in: query
        name: limit
        required: false
        schema:
          default: 16
          maximum: 1000
          minimum: 1
          type: integer
      - description: Where the page starts. `next` sets it.
        in: query
        name: before
        required: false
        schema:
          type: string
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Trash'
          description: A page of images
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: The trashed and replaced pictures, the latest first
      tags:
      - History
      x-key: full
  /trash/{id}:
    delete:
      operationId: erase_trashed
      parameters:
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - description: Which of several trashed images with this id; by default the latest.
        in: query
        name: entry
        required: false
        schema:
          format: int64
          minimum: 0
          type: integer
      responses:
        '204':
          description: Erased
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Erase one trashed image, with its earlier pictures
      tags:
      - History
      x-key: full
  /trash/{id}/restore:
    post:
      description: If its id has been taken meanwhile, the answer is 409; give another in `as`.
      operationId: restore
      parameters:
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            example:
              as: cats/1-again.jpg
            schema:
              oneOf:
              - $ref: '#/components/schemas/Restore'
              - type: 'null'
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Image'
          description: The record
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Bring an image back, with its labels and metadata
      tags:
      - History
      x-key: full
  /trash/{id}/thumbnail:
    get:
      operationId: trashed_thumbnail
      parameters:
      - example: cats/1.jpg
        in: path
        name: id
        required: true
        schema:
          type: string
      - description: Which of several trashed images with this id; by default the latest.
        in: query
        name: entry
        required: false
        schema:
          format: int64
          minimum: 0
          type: integer
      - description: The longer side in pixels.
        in: query
        name: size
        required: false
        schema:
          default: 384
          format: int32
          maximum: 4096
          minimum: 1
          type: integer
      responses:
        '200':
          content:
            application/octet-stream:
              schema:
                $ref: '#/components/schemas/Binary'
            image/jpeg:
              schema:
                $ref: '#/components/schemas/Binary'
          description: The preview
        '304':
          description: It has not changed
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: A preview of a trashed picture
      tags:
      - History
      x-key: full
  /upload:
    post:
      description: They are on disk and searchable when this answers. If none succeeds, the answer is the first one's error.
      operationId: upload
      requestBody:
        content:
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/UploadForm'
        required: true
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/UploadAnswer'
          description: A result for each picture
          headers:
            Lookalike-Change:
              description: For `POST /history/{id}/undo`. Absent when nothing was done that can be undone.
              schema:
                type: string
        4XX:
          $ref: '#/components/responses/Refused'
        5XX:
          $ref: '#/components/responses/Failed'
      security:
      - key: []
      - {}
      summary: Add one or many pictures
      tags:
      - Images
      x-key: full
