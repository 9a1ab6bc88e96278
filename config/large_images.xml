<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS for a process that publishes images. Its default shared memory is smaller than one 720p frame, so
     frames overwrite their own fragments and are sent again or lost. The network transports stay as they are. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <!-- A node that starts may miss the others' first reply, and then waits for their next announcement. -->
      <builtin>
        <discovery_config><leaseAnnouncement><sec>1</sec><nanosec>0</nanosec></leaseAnnouncement></discovery_config>
      </builtin>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
